//! grep's `FILE:`, `LINE:` and `OFFSET:`, which end in `-` on a line of context.

use super::layer::{Layer, Trust, Wrapper};
use crate::klog::text::digits;

pub const NUMBERED: Wrapper = Wrapper { name: "grep", trust: Trust::Likely, peel: peel_numbered };
pub const NAMED: Wrapper = Wrapper { name: "grep", trust: Trust::Loose, peel: peel_named };

fn peel_numbered(line: &[u8]) -> Option<Layer<'_>> {
    let after_number = |text: &'_ [u8]| {
        let length = digits(text);
        // `2031-03-09` is a date, not two numbers.
        let is_date = crate::klog::time::Dated::parse(text).is_some();
        (length > 0 && !is_date && matches!(text.get(length), Some(b':' | b'-'))).then_some(length + 1)
    };
    let rest = &line[after_number(line)?..];
    Some(Layer::of(&rest[after_number(rest).unwrap_or(0)..]))
}

fn peel_named(line: &[u8]) -> Option<Layer<'_>> {
    let colon = line.iter().position(|byte| b": \"[".contains(byte)).filter(|&at| line[at] == b':')?;
    let file = &line[..colon];
    let rest = &line[colon + 1..];
    let is_file = file.iter().any(|byte| b"./".contains(byte)) && !line[0].is_ascii_whitespace();
    is_file.then(|| Layer { source: Some(file.into()), ..Layer::of(rest) })
}
