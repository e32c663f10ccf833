//! What container runtimes, `kubectl`, the journal, CI and terminals put around each line.
//!
//! To add a wrapper, write a module with a [`Wrapper`] and list it in [`ALL`]. A wrapper sees one
//! line and knows nothing of the others: stacking, joining partial lines and separating streams
//! are done by [`stack`] and [`demux`].

mod ci;
mod compose;
mod cri;
pub mod demux;
mod docker;
mod grep;
mod journal;
mod kubectl;
mod lanes;
pub mod layout;
mod section;
pub mod stack;
mod stern;
mod terminal;

use std::borrow::Cow;

use crate::klog::clock::Stamp;

/// Tried in this order, so the more particular of two similar wrappers comes first.
const ALL: [&Wrapper; 18] = [
    &cri::CRI,
    &docker::JSON_FILE,
    &journal::JSON,
    &journal::TEXT,
    &journal::RFC_5424,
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
    &stern::TEXT,
    &grep::NAMED,
    &terminal::INDENT,
];

struct Wrapper {
    /// As the `files` table shows it.
    name: &'static str,
    trust: Trust,
    /// Takes the wrapper off a line, or returns `None` if the line does not have it.
    peel: fn(&[u8]) -> Option<Layer<'_>>,
}

/// How sure one line that fits a wrapper makes us that the log has it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trust {
    /// A line inside a message could fit by chance, even with a header behind it.
    Loose,
    /// Believed when a record is behind it.
    Likely,
    /// Nothing else looks like it.
    Sure,
}

/// What one wrapper says of one line.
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

/// A runtime cuts long lines into pieces, for standard output and standard error apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Piece {
    is_stderr: bool,
    is_last: bool,
}

/// What follows the one space after a prefix. An empty line may have lost that space.
fn after_space(rest: &[u8]) -> Option<&[u8]> {
    rest.strip_prefix(b" ").or_else(|| rest.is_empty().then_some(rest))
}

fn into_bytes(text: Cow<'_, str>) -> Cow<'_, [u8]> {
    match text {
        Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
        Cow::Owned(text) => Cow::Owned(text.into_bytes()),
    }
}

/// The members of a line that is a JSON object and mentions `key`.
fn json_with<'a>(line: &'a [u8], key: &[u8]) -> Option<crate::klog::json::Object<'a>> {
    let candidate = line.starts_with(b"{") && crate::klog::text::contains(line, key);
    crate::klog::json::Object::parse(simdutf8::basic::from_utf8(candidate.then_some(line)?).ok()?)
}
