//! `docker compose logs`: `kube-scheduler-1  | CONTENT`.

use super::layer::{Layer, Trust, Wrapper, after_space};

pub const COMPOSE: Wrapper = Wrapper { name: "compose", trust: Trust::Likely, peel };

fn peel(line: &[u8]) -> Option<Layer<'_>> {
    line.first().filter(|first| first.is_ascii_alphabetic())?;
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let (name, rest) = line.split_at(line.iter().position(|byte| !in_name(byte))?);
    let rest = rest.strip_prefix(b" ")?.trim_ascii_start().strip_prefix(b"|")?;
    Some(Layer { source: Some(name.into()), ..Layer::of(after_space(rest)?) })
}
