//! stern's `--output json`. Its text output is read as an unknown prefix.

use super::layer::{Layer, Trust, Wrapper, into_bytes, json_with};
use crate::klog::clock::Stamp;
use crate::klog::time::Dated;

pub const JSON: Wrapper = Wrapper { name: "stern", trust: Trust::Sure, peel };

fn peel(line: &[u8]) -> Option<Layer<'_>> {
    let object = json_with(line, b"\"podName\":")?;
    let source = format!("{}/{}", object.text("podName")?, object.text("containerName")?);
    let time = object.text("timestamp").and_then(|time| Dated::parse(time.as_bytes())?.0.utc());
    Some(Layer {
        content: into_bytes(object.text("message")?),
        stamp: time.map(Stamp::Logged),
        source: Some(source.into_bytes().into()),
        piece: None,
    })
}
