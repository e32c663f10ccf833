//! Docker's json-file driver: `{"log":"CONTENT\n","stream":"stderr","time":"2031-03-09T14:02:07.0046Z"}`.

use super::layer::{Layer, Piece, Trust, Wrapper, into_bytes, json_with};
use crate::klog::clock::Stamp;
use crate::klog::time::Dated;

pub const JSON_FILE: Wrapper = Wrapper { name: "docker", trust: Trust::Sure, peel };

fn peel(line: &[u8]) -> Option<Layer<'_>> {
    let object = json_with(line, b"\"log\":")?;
    let is_stderr = object.text("stream")? == "stderr";
    let time = object.text("time").and_then(|time| Dated::parse(time.as_bytes())?.0.utc());
    let mut content = into_bytes(object.text("log")?);
    let is_last = content.ends_with(b"\n");
    if is_last {
        let ending = if content.ends_with(b"\r\n") { 2 } else { 1 };
        let length = content.len() - ending;
        content.to_mut().truncate(length);
    }
    Some(Layer { content, stamp: time.map(Stamp::Logged), source: None, piece: Some(Piece { is_stderr, is_last }) })
}
