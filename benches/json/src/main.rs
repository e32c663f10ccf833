//! Times the JSON crates, and klogq's own reader on memchr, as each finds one field of every event
//! in an audit log that is in memory. Each is used in its laziest way, on one thread.
//!
//! Usage: `cargo run --release --manifest-path benches/json/Cargo.toml AUDIT_LOG`

#![allow(dead_code, reason = "only a little of the parser is used")]

#[path = "../../../src/klog/mod.rs"]
mod klog;
#[path = "../../../src/limits.rs"]
mod limits;

use std::time::Instant;

use klog::event::audit_fields::{Field, Fields};
use klog::json::Members;
use serde::Deserialize;
use serde_json::value::RawValue;
use simd_json::prelude::*;
use sonic_rs::JsonValueTrait;

/// A field near the start of an event, and one that follows most others.
#[derive(Clone, Copy, Debug)]
enum Wanted {
    Username,
    Status,
}

impl Wanted {
    fn path(self) -> [&'static str; 2] {
        match self {
            Self::Username => ["user", "username"],
            Self::Status => ["responseStatus", "code"],
        }
    }
}

/// Returns the length of the user's name, or the status.
type Find<'a> = &'a mut dyn FnMut(&str, Wanted) -> Option<u64>;

fn with_memchr(event: &str, wanted: Wanted) -> Option<u64> {
    let within = |field| Members::within(Fields::of(event).get(field));
    match wanted {
        Wanted::Username => Some(within(Field::User).get("username")?.text().len() as u64),
        Wanted::Status => within(Field::ResponseStatus).get("code")?.text().parse().ok(),
    }
}

fn with_jiter(event: &str, wanted: Wanted) -> Option<u64> {
    let mut reader = jiter::Jiter::new(event.as_bytes());
    for key in wanted.path() {
        let mut is_found = reader.next_object().ok()?? == key;
        while !is_found {
            reader.next_skip().ok()?;
            is_found = reader.next_key().ok()?? == key;
        }
    }
    match wanted {
        Wanted::Username => Some(reader.next_str().ok()?.len() as u64),
        Wanted::Status => str::from_utf8(reader.next_number_bytes().ok()?).ok()?.parse().ok(),
    }
}

fn with_sonic(event: &str, wanted: Wanted) -> Option<u64> {
    let value = sonic_rs::get(event, wanted.path()).ok()?;
    value.as_str().map(|name| name.len() as u64).or_else(|| value.as_u64())
}

fn with_serde(event: &str, wanted: Wanted) -> Option<u64> {
    #[derive(Deserialize)]
    struct Event<'a> {
        #[serde(borrow)]
        user: Option<&'a RawValue>,
        #[serde(rename = "responseStatus")]
        status: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Inner<'a> {
        username: Option<&'a str>,
        code: Option<u64>,
    }
    let event: Event<'_> = serde_json::from_str(event).ok()?;
    let outer = if let Wanted::Username = wanted { event.user } else { event.status };
    let inner: Inner<'_> = serde_json::from_str(outer?.get()).ok()?;
    inner.username.map(|name| name.len() as u64).or(inner.code)
}

fn main() -> std::io::Result<()> {
    let log = std::fs::read_to_string(std::env::args_os().nth(1).unwrap_or_default())?;
    let events: Vec<_> = log.lines().collect();
    // simd-json parses in place, so it needs a copy of each event.
    let (mut copy, mut buffers) = (Vec::new(), simd_json::Buffers::default());
    let mut with_simd_json = |event: &str, wanted: Wanted| {
        event.as_bytes().clone_into(&mut copy);
        let tape = simd_json::to_tape_with_buffers(&mut copy, &mut buffers).ok()?;
        let value = wanted.path().into_iter().try_fold(tape.as_value(), |value, key| value.get(key))?;
        value.as_str().map(|name| name.len() as u64).or_else(|| value.as_u64())
    };
    for wanted in [Wanted::Username, Wanted::Status] {
        let readers: [(&str, Find<'_>); 5] = [
            ("memchr", &mut with_memchr),
            ("jiter", &mut with_jiter),
            ("sonic-rs", &mut with_sonic),
            ("simd-json", &mut with_simd_json),
            ("serde_json", &mut with_serde),
        ];
        let mut agreed = None;
        for (name, find) in readers {
            let start = Instant::now();
            let sum: u64 = events.iter().filter_map(|event| find(event, wanted)).sum();
            println!("{wanted:?}: {name:10} {:.2} s", start.elapsed().as_secs_f64());
            assert_eq!(sum, *agreed.get_or_insert(sum), "{name} found other values");
        }
    }
    Ok(())
}
