//! Removes the wrappers that container runtimes, `kubectl`, the journal, CI and terminals put
//! around each line.
//!
//! To add a wrapper, write a module with a [`Wrapper`] and list it in [`ALL`]. A wrapper sees one
//! line at a time. [`stack`] handles wrappers inside wrappers, and [`demux`] joins partial lines and
//! separates streams. A plain prefix on every line needs no wrapper: [`unknown_prefix`] learns it.

mod ci;
mod compose;
mod cri;
pub mod demux;
mod docker;
pub mod framing;
mod grep;
mod hard_wrap;
mod journal;
mod k0s;
mod kubectl;
pub mod lanes;
mod layer;
mod partial;
mod section;
pub mod stack;
mod stern;
pub mod streams;
mod terminal;
pub mod unknown_prefix;
mod votes;

use self::layer::Wrapper;
use crate::klog::frame::Head;

/// Tried in this order, so the more specific of two similar wrappers comes first.
const ALL: [&Wrapper; 18] = [
    &cri::CRI,
    &docker::JSON_FILE,
    &journal::JSON,
    &journal::TEXT,
    &journal::RFC_5424,
    &k0s::QUOTED,
    &kubectl::PREFIX,
    &ci::STAMP,
    &kubectl::TIMESTAMPS,
    &ci::CLOCK,
    &compose::COMPOSE,
    &grep::NUMBERED,
    &terminal::COLOUR,
    &terminal::NO_BREAK,
    &terminal::BULLET,
    &stern::JSON,
    &grep::NAMED,
    &terminal::INDENT,
];

/// Whether `line` starts a record and has no wrapper left. k0s' wrapper is itself a logrus record.
#[inline]
fn is_unwrapped(line: &[u8]) -> bool {
    match Head::of(line) {
        Some(Head::Logrus) => k0s::peel(line).is_none(),
        head => head.is_some_and(Head::is_logger),
    }
}
