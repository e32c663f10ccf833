//! The diagnosis, which computes `findings` and the tables of the schema `diagnosis`. docs/diagnosis.md has its rules.
//!
//! [`reading`] is the one pass over the logs. The steps that follow work on its summaries: [`sources`], [`counts`],
//! [`harm`] and its [`signs`], the [`checks`], [`links`], the general [`methods`], and [`findings`] with their [`triggers`].
//! [`steps`] takes them in turn, [`batches`] does that for a few runs at a time, and [`provider`] serves the results to SQL.

mod accounts;
mod batches;
mod checks;
mod clues;
mod columns;
pub mod contrast;
mod counts;
mod facts;
mod finding;
mod findings;
mod harm;
mod interner;
mod interval;
mod known;
mod links;
mod message_parts;
mod methods;
mod provider;
mod reading;
mod sheet;
mod signs;
mod sources;
mod steps;
mod streamed;
mod terms;
mod thresholds;
mod triggers;
mod wording;

pub use self::batches::{is_divided, run_with};
#[cfg(feature = "cli")]
pub use self::batches::{on_worker, run_with_reasons};
#[cfg(all(test, feature = "cli"))]
pub use self::checks::PARTS;
#[cfg(feature = "cli")]
pub use self::checks::{Case, Check, load as load_checks, read_own as read_own_checks};
pub use self::finding::{Finding, Role, Verdict};
pub use self::provider::register;
pub use self::reading::Riders;
#[cfg(all(test, feature = "cli"))]
pub use self::steps::EMPTY_SHEETS;
#[cfg(feature = "cli")]
pub use self::steps::texts;
pub use self::thresholds::{BASELINE, BASELINE_MIN};
