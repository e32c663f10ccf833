//! Finds the top-level fields of an audit event, reading no further than the last one asked for.

use std::cell::Cell;

use crate::klog::json::Members;
use crate::klog::pairs::Value;
use crate::klog::text::offset_in;

/// The fields, in the order in which the API server writes them. Any other order is only slower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Level,
    AuditId,
    Stage,
    RequestUri,
    Verb,
    User,
    ImpersonatedUser,
    SourceIps,
    UserAgent,
    ObjectRef,
    ResponseStatus,
    RequestObject,
    ResponseObject,
    RequestReceivedTimestamp,
    StageTimestamp,
    Annotations,
    /// Only the beta releases of the format have it.
    Timestamp,
}

/// The key of each [`Field`], as it is written.
const KEYS: [&str; 17] = [
    r#""level":"#,
    r#""auditID":"#,
    r#""stage":"#,
    r#""requestURI":"#,
    r#""verb":"#,
    r#""user":"#,
    r#""impersonatedUser":"#,
    r#""sourceIPs":"#,
    r#""userAgent":"#,
    r#""objectRef":"#,
    r#""responseStatus":"#,
    r#""requestObject":"#,
    r#""responseObject":"#,
    r#""requestReceivedTimestamp":"#,
    r#""stageTimestamp":"#,
    r#""annotations":"#,
    r#""timestamp":"#,
];

/// A key, padded so that it is compared in two steps whatever its length, with no call of `memcmp`.
#[derive(Clone, Copy)]
struct Pattern {
    bytes: [u128; 2],
    mask: [u128; 2],
}

impl Pattern {
    const fn of(key: &str) -> Self {
        let mut pattern = Self { bytes: [0; 2], mask: [0; 2] };
        let mut at = 0;
        while at < key.len() {
            pattern.bytes[at / 16] |= (key.as_bytes()[at] as u128) << (8 * (at % 16));
            pattern.mask[at / 16] |= 0xff << (8 * (at % 16));
            at += 1;
        }
        pattern
    }

    #[inline(always)]
    fn starts(&self, text: &[u8; 32]) -> bool {
        let (halves, _) = text.as_chunks::<16>();
        (0..2).all(|half| u128::from_le_bytes(halves[half]) & self.mask[half] == self.bytes[half])
    }
}

static PATTERNS: [Pattern; KEYS.len()] = {
    let mut patterns = [Pattern::of(""); KEYS.len()];
    let mut field = 0;
    while field < KEYS.len() {
        patterns[field] = Pattern::of(KEYS[field]);
        field += 1;
    }
    patterns
};

pub const USUAL_START: &str = r#"{"kind":"Event","apiVersion":"audit.k8s.io/v1","#;

#[derive(Debug)]
pub struct Fields<'a> {
    text: &'a str,
    /// The start and end of each value that was found. An end of 0 means that it was not.
    spans: [Cell<(u32, u32)>; KEYS.len()],
    unread: Cell<Members<'a>>,
    /// The field that follows the last one read, in the usual order.
    expected: Cell<usize>,
    has_tried_tail: Cell<bool>,
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn of(text: &'a str) -> Self {
        Self {
            text,
            spans: Default::default(),
            unread: Cell::new(text.strip_prefix(USUAL_START).map_or_else(|| Members::of(text), Members::from_member)),
            expected: Cell::new(0),
            has_tried_tail: Cell::new(false),
        }
    }

    /// Whether the text is an audit event, as opposed to some other JSON.
    #[inline]
    pub fn is_event(&self) -> bool {
        self.text.starts_with(USUAL_START)
            || self.get(Field::RequestUri).is_some() && self.get(Field::AuditId).is_some()
    }

    #[inline]
    pub fn get(&self, field: Field) -> Option<Value<'a>> {
        if !self.has(field as usize) {
            self.read_up_to(field as usize);
        }
        let (start, end) = self.spans[field as usize].get();
        let text = self.text.get(start as usize..end as usize)?;
        Some(if *text.as_bytes().first()? == b'"' { Value::JsonString(text) } else { Value::Bare(text) })
    }

    #[inline]
    fn has(&self, field: usize) -> bool {
        self.spans[field].get().1 != 0
    }

    fn read_up_to(&self, wanted: usize) {
        let mut members = self.unread.get();
        while !self.has(wanted) {
            let Some((field, key_length)) = self.next_key(members) else { break };
            let is_body = field == Some(Field::RequestObject as usize) || field == Some(Field::ResponseObject as usize);
            if is_body && !self.has_tried_tail.replace(true) {
                members = self.read_tail(members.rest()).unwrap_or(members);
                continue;
            }
            match members.value_after(key_length) {
                Some(value) => self.keep(field, value),
                None => members = Members::default(),
            }
        }
        self.unread.set(members);
    }

    /// Which field comes next, if it is a known one, and the length of its key.
    #[inline(always)]
    fn next_key(&self, members: Members<'a>) -> Option<(Option<usize>, usize)> {
        if let Some(start) = members.rest().as_bytes().first_chunk()
            && let Some(field) = (self.expected.get()..KEYS.len()).find(|&field| PATTERNS[field].starts(start))
        {
            return Some((Some(field), KEYS[field].len()));
        }
        let (key, length) = members.peek_key()?;
        Some((KEYS.iter().position(|written| written[1..written.len() - 2] == key), length))
    }

    #[inline(always)]
    fn keep(&self, field: Option<usize>, value: Value<'a>) {
        if let (Some(field), Value::Bare(text) | Value::JsonString(text)) = (field, value)
            && !self.has(field)
        {
            let start = offset_in(self.text, text);
            self.spans[field].set((start as u32, (start + text.len()) as u32));
            self.expected.set(field + 1);
        }
    }

    /// Reads the fields that follow the bodies from the event's end, so that a body of a megabyte
    /// need not be passed over to learn the time. Returns the members that are left before them.
    ///
    /// A body can hold the same key. The members after that one end at an inner brace, and not at
    /// the end of the event.
    #[cold]
    fn read_tail(&self, unread: &'a str) -> Option<Members<'a>> {
        const KEY: &str = KEYS[Field::RequestReceivedTimestamp as usize];
        const CAPITAL_R: usize = "\"request".len();
        let starts = memchr::memrchr_iter(b'R', unread.as_bytes()).filter_map(|at| at.checked_sub(CAPITAL_R));
        let is_key = |&at: &usize| unread.as_bytes()[at..].starts_with(KEY.as_bytes()) && unread[..at].ends_with(',');
        let (before, tail) = unread.split_at(starts.into_iter().find(is_key)?);
        if !Members::from_member(tail).end_the_text() {
            return None;
        }
        let expected = self.expected.replace(Field::RequestReceivedTimestamp as usize);
        let mut members = Members::from_member(tail);
        while let Some((field, key_length)) = self.next_key(members) {
            self.keep(field, members.value_after(key_length)?);
        }
        self.expected.set(expected);
        Some(Members::from_member(before))
    }
}

pub const MARKERS: &[&str] = &["\"auditID\""];
pub const BODY_MARKERS: &[&str] = &["\"requestObject\"", "\"responseObject\""];
