//! stern: `[NAMESPACE ]POD CONTAINER [03-09 14:02:07 ]CONTENT`, or its JSON.

use super::{Layer, Trust, Wrapper, after_space, into_bytes, json_with};
use crate::klog::clock::Stamp;
use crate::klog::frame::Head;
use crate::klog::text::has_shape;
use crate::klog::time::Dated;

pub const TEXT: Wrapper = Wrapper { name: "stern", trust: Trust::Loose, peel: peel_text };
pub const JSON: Wrapper = Wrapper { name: "stern", trust: Trust::Sure, peel: peel_json };

fn peel_text(line: &[u8]) -> Option<Layer<'_>> {
    let (first, rest) = split_name(line)?;
    let (second, after_two) = split_name(rest)?;
    // A third name is the container if the second is a pod's; else it is the first word logged.
    let rest = match split_name(after_two) {
        Some((third, after_three)) if is_pod_of(second, third) && !is_pod_of(first, second) => after_three,
        Some((_, after_three)) if second.contains(&b'-') && Head::of(after_three).is_some_and(Head::is_logger) => {
            after_three
        }
        _ => first.contains(&b'-').then_some(after_two)?,
    };
    let source = line[..line.len() - rest.len()].trim_ascii_end();
    let content = if has_shape(rest, b"99-99 99:99:99") { after_space(&rest[14..])? } else { rest };
    Some(Layer { source: Some(source.into()), ..Layer::of(content) })
}

fn is_pod_of(pod: &[u8], container: &[u8]) -> bool {
    pod.len() > container.len()
        && pod.contains(&b'-')
        && crate::klog::text::contains(pod, container)
        && container.len() > 3
}

/// A Kubernetes name and what follows the space after it.
fn split_name(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let in_name = |byte: &&u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(byte);
    let (name, rest) = text.split_at(text.iter().take_while(in_name).count());
    name.first().filter(|first| first.is_ascii_lowercase()).and(Some((name, after_space(rest)?)))
}

fn peel_json(line: &[u8]) -> Option<Layer<'_>> {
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
