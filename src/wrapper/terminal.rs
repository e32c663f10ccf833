//! What a terminal or a paste adds: colour, indentation, quotation marks and odd spaces.

use super::layer::{Layer, Trust, Wrapper};

pub const COLOUR: Wrapper = Wrapper { name: "colour", trust: Trust::Likely, peel: peel_colour };
/// minikube's `* `, and Markdown's `> `.
pub const BULLET: Wrapper = Wrapper { name: "indent", trust: Trust::Likely, peel: peel_bullet };
/// One space or tab. The stack repeats it as often as the headers are indented, so that any further
/// indentation stays part of the log.
pub const INDENT: Wrapper = Wrapper { name: "indent", trust: Trust::Loose, peel: peel_indent };

/// A web page keeps the padding in a header by writing it as no-break spaces.
pub const NO_BREAK: Wrapper = Wrapper { name: "nbsp", trust: Trust::Likely, peel: peel_no_break };

const ESCAPE: u8 = 0x1b;

fn peel_colour(line: &[u8]) -> Option<Layer<'_>> {
    memchr::memchr(ESCAPE, line)?;
    let mut parts = line.split(|&byte| byte == ESCAPE);
    let mut content = parts.next()?.to_vec();
    for part in parts {
        let arguments = part.iter().skip(1).take_while(|byte| byte.is_ascii_digit() || **byte == b';').count();
        if part.starts_with(b"[") && matches!(part.get(arguments + 1), Some(b'm' | b'K')) {
            content.extend_from_slice(&part[arguments + 2..]);
        } else {
            content.push(ESCAPE);
            content.extend_from_slice(part);
        }
    }
    (content.len() < line.len()).then(|| Layer { content: content.into(), ..Layer::default() })
}

fn peel_no_break(line: &[u8]) -> Option<Layer<'_>> {
    memchr::memchr(0xa0, line)?;
    let text = str::from_utf8(line).ok().filter(|text| text.contains('\u{a0}'))?;
    Some(Layer { content: text.replace('\u{a0}', " ").into_bytes().into(), ..Layer::default() })
}

fn peel_bullet(line: &[u8]) -> Option<Layer<'_>> {
    line.strip_prefix(b"* ").or_else(|| line.strip_prefix(b"> ")).map(Layer::of)
}

fn peel_indent(line: &[u8]) -> Option<Layer<'_>> {
    line.strip_prefix(b" ").or_else(|| line.strip_prefix(b"\t")).map(Layer::of)
}
