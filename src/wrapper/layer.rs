//! What a wrapper is, and what it leaves when it is taken off a line.

use std::borrow::Cow;

use crate::klog::clock::Stamp;

pub struct Wrapper {
    /// The name in `files.wrapper`.
    pub name: &'static str,
    pub trust: Trust,
    /// Takes the wrapper off a line, or returns `None` if the line does not have it.
    pub peel: fn(&[u8]) -> Option<Layer<'_>>,
}

/// How strongly a single matching line shows that the log has a wrapper.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// A line inside a message could match by chance, even with a header after it.
    Loose,
    /// A match counts if a record follows the wrapper.
    Likely,
    /// Nothing else looks like it.
    Sure,
}

/// The result of taking one wrapper off one line.
#[derive(Default)]
pub struct Layer<'a> {
    pub content: Cow<'a, [u8]>,
    pub stamp: Option<Stamp>,
    /// The pod or unit that wrote the line, with its parts separated by spaces or slashes.
    pub source: Option<Cow<'a, [u8]>>,
    pub piece: Option<Piece>,
}

impl<'a> Layer<'a> {
    pub(super) fn of(content: &'a [u8]) -> Self {
        Self { content: Cow::Borrowed(content), ..Self::default() }
    }
}

/// A runtime splits long lines into pieces, separately for standard output and standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub is_stderr: bool,
    pub is_last: bool,
}

/// The text after the one space that follows a prefix. An empty line may have lost that space.
pub fn after_space(rest: &[u8]) -> Option<&[u8]> {
    rest.strip_prefix(b" ").or_else(|| rest.is_empty().then_some(rest))
}

pub fn into_bytes(text: Cow<'_, str>) -> Cow<'_, [u8]> {
    match text {
        Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
        Cow::Owned(text) => Cow::Owned(text.into_bytes()),
    }
}

/// The members of a line that is a JSON object and contains `key`.
pub fn json_with<'a>(line: &'a [u8], key: &[u8]) -> Option<crate::klog::json::Object<'a>> {
    let candidate = line.starts_with(b"{") && crate::klog::text::contains(line, key);
    crate::klog::json::Object::parse(simdutf8::basic::from_utf8(candidate.then_some(line)?).ok()?)
}
