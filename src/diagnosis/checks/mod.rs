//! Step 4, observations: each check is a query on the tables of the earlier steps, and its rows say where it held.

#[cfg(feature = "cli")]
mod case;
mod check;
mod library;
mod observation;
mod parts;
mod runner;
mod sentence;

#[cfg(feature = "cli")]
pub use self::case::Case;
pub use self::check::Check;
pub use self::library::{load, read_own};
pub use self::observation::{Observation, Observed};
#[cfg(all(test, feature = "cli"))]
pub use self::parts::PARTS;
pub use self::parts::Part;
pub use self::runner::{finder, observe};
