//! The prefixes of CI runners. Their time is when a line was printed, not when it was logged.
//!
//! ```text
//! JOB<tab>STEP<tab>2031-03-09T14:02:07.1234567Z CONTENT    GitHub Actions, Azure Pipelines
//! 2031-03-09T14:02:07.123456Z 01O CONTENT                  GitLab
//! [2031-03-09T14:02:07.123Z] CONTENT                       Jenkins, Buildkite
//! [14:02:07] CONTENT, 14:02:07  CONTENT                    Jenkins, TeamCity
//! W0309 14:02:07.123] CONTENT                              Prow's bootstrap
//! ```

use super::layer::{Layer, Trust, Wrapper, after_space};
use crate::klog::clock::Stamp;
use crate::klog::text::{digits, has_shape, split_once};
use crate::klog::time::{Dated, time_of_day};

pub const STAMP: Wrapper = Wrapper { name: "ci", trust: Trust::Likely, peel: peel_stamp };
pub const CLOCK: Wrapper = Wrapper { name: "ci", trust: Trust::Likely, peel: peel_clock };

fn peel_stamp(line: &[u8]) -> Option<Layer<'_>> {
    let after_job = || {
        let (_, rest) = split_once(split_once(line, b'\t').filter(|(job, _)| !job.is_empty())?.1, b'\t')?;
        actions(rest.strip_prefix("\u{feff}".as_bytes()).unwrap_or(rest))
    };
    let (dated, rest) = actions(line).or_else(|| gitlab(line)).or_else(|| bracketed(line)).or_else(after_job)?;
    Some(Layer { stamp: Some(Stamp::Printed(dated.utc().unwrap_or(dated.local))), ..Layer::of(rest) })
}

/// The seven decimals distinguish this from `kubectl logs --timestamps`.
fn actions(line: &[u8]) -> Option<(Dated, &[u8])> {
    let (dated, length) = Dated::parse(line)?;
    (length == 28 && digits(&line[20..]) == 7).then_some((dated, after_space(&line[length..])?))
}

fn gitlab(line: &[u8]) -> Option<(Dated, &[u8])> {
    let (dated, length) = Dated::parse(line)?;
    match &line[length..] {
        [b' ', b'0'..=b'9', b'0'..=b'9', b'O' | b'E', b' ' | b'+', rest @ ..] => Some((dated, rest)),
        _ => None,
    }
}

fn bracketed(line: &[u8]) -> Option<(Dated, &[u8])> {
    let line = line.strip_prefix(b"[")?;
    let (dated, length) = Dated::parse(line)?;
    Some((dated, after_space(line[length..].strip_prefix(b"]")?)?))
}

fn peel_clock(line: &[u8]) -> Option<Layer<'_>> {
    let rest = match line {
        [b'I' | b'W' | b'E', rest @ ..] if has_shape(rest, b"9999 99:99:99.999]") => &rest[18..],
        [b'[', rest @ ..] => rest[time_of_day(rest)?.1..].strip_prefix(b"]")?,
        _ => {
            let rest = &line[time_of_day(line)?.1..];
            if rest.starts_with(b"  ") { &rest[1..] } else { rest }
        }
    };
    Some(Layer::of(after_space(rest)?))
}
