//! `kubectl logs --timestamps` and `--prefix`: `[pod/POD/CONTAINER] 2031-03-09T14:02:07.004600123Z CONTENT`.

use super::layer::{Layer, Trust, Wrapper, after_space};
use crate::klog::clock::Stamp;
use crate::klog::text::split_once;
use crate::klog::time::Dated;

pub const TIMESTAMPS: Wrapper = Wrapper { name: "timestamps", trust: Trust::Likely, peel: peel_timestamp };
pub const PREFIX: Wrapper = Wrapper { name: "prefix", trust: Trust::Sure, peel: peel_prefix };

fn peel_timestamp(line: &[u8]) -> Option<Layer<'_>> {
    let (dated, length) = Dated::parse(line)?;
    Some(Layer { stamp: Some(Stamp::Logged(dated.utc()?)), ..Layer::of(after_space(&line[length..])?) })
}

fn peel_prefix(line: &[u8]) -> Option<Layer<'_>> {
    let (source, rest) = split_once(line.strip_prefix(b"[pod/")?, b']')?;
    Some(Layer { source: Some(source.into()), ..Layer::of(after_space(rest)?) })
}
