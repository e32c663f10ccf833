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
mod grep;
mod journal;
mod k0s;
mod kubectl;
pub mod lanes;
pub mod layout;
mod partial;
mod section;
pub mod stack;
mod stern;
pub mod streams;
mod terminal;
pub mod unknown_prefix;
mod votes;

use std::borrow::Cow;

use crate::klog::clock::Stamp;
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

struct Wrapper {
    /// The name in `files.wrapper`.
    name: &'static str,
    trust: Trust,
    /// Takes the wrapper off a line, or returns `None` if the line does not have it.
    peel: fn(&[u8]) -> Option<Layer<'_>>,
}

/// How strongly a single matching line shows that the log has a wrapper.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trust {
    /// A line inside a message could match by chance, even with a header after it.
    Loose,
    /// A match counts if a record follows the wrapper.
    Likely,
    /// Nothing else looks like it.
    Sure,
}

/// The result of taking one wrapper off one line.
#[derive(Default)]
struct Layer<'a> {
    content: Cow<'a, [u8]>,
    stamp: Option<Stamp>,
    /// The pod or unit that wrote the line, with its parts separated by spaces or slashes.
    source: Option<Cow<'a, [u8]>>,
    piece: Option<Piece>,
}

impl<'a> Layer<'a> {
    fn of(content: &'a [u8]) -> Self {
        Self { content: Cow::Borrowed(content), ..Self::default() }
    }
}

/// A runtime splits long lines into pieces, separately for standard output and standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Piece {
    is_stderr: bool,
    is_last: bool,
}

/// Whether `line` starts a record and has no wrapper left. k0s' wrapper is itself a logrus record.
#[inline]
fn is_unwrapped(line: &[u8]) -> bool {
    match Head::of(line) {
        Some(Head::Logrus) => k0s::peel(line).is_none(),
        head => head.is_some_and(Head::is_logger),
    }
}

/// The text after the one space that follows a prefix. An empty line may have lost that space.
fn after_space(rest: &[u8]) -> Option<&[u8]> {
    rest.strip_prefix(b" ").or_else(|| rest.is_empty().then_some(rest))
}

fn into_bytes(text: Cow<'_, str>) -> Cow<'_, [u8]> {
    match text {
        Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
        Cow::Owned(text) => Cow::Owned(text.into_bytes()),
    }
}

/// The members of a line that is a JSON object and contains `key`.
fn json_with<'a>(line: &'a [u8], key: &[u8]) -> Option<crate::klog::json::Object<'a>> {
    let candidate = line.starts_with(b"{") && crate::klog::text::contains(line, key);
    crate::klog::json::Object::parse(simdutf8::basic::from_utf8(candidate.then_some(line)?).ok()?)
}
