//! Go's durations: `850ns`, `12.5µs`, `2m0.25s`.

use super::text::{digits, number};
use super::time::Micros;

/// The spellings of the unit: with the micro sign, the Greek mu or `u`, and two kinds of mojibake.
const MICROSECONDS: [&str; 5] = ["µs", "μs", "us", "Âµs", "\u{fffd}s"];

/// A span of time in whole nanoseconds, so that logged decimals are kept exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(pub i64);

impl Duration {
    /// `None` unless all of `text` is a duration that Go could hold.
    pub fn parse(text: &str) -> Option<Self> {
        let (sign, text) = match text.strip_prefix('-') {
            Some(text) => (-1, text),
            None => (1, text.strip_prefix('+').unwrap_or(text)),
        };
        if text == "0" {
            return Some(Self(0));
        }
        let (mut total, mut rest) = term(text.as_bytes())?;
        while !rest.is_empty() {
            let (nanos, after) = term(rest)?;
            (total, rest) = (total.checked_add(nanos)?, after);
        }
        Some(Self(sign * total))
    }

    pub fn from_micros(micros: Micros) -> Self {
        Self(micros.saturating_mul(1_000))
    }

    pub fn micros(self) -> Micros {
        self.0 / 1_000
    }

    pub fn millis(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

/// Parses one number with its unit. Returns the nanoseconds and the rest of the text.
#[inline]
fn term(bytes: &[u8]) -> Option<(i64, &[u8])> {
    let (whole, rest) = bytes.split_at(digits(bytes));
    let (fraction, rest) = match rest.strip_prefix(b".") {
        Some(rest) => rest.split_at(digits(rest)),
        None => (&[][..], rest),
    };
    let whole = if whole.is_empty() && !fraction.is_empty() { 0 } else { number(whole)? };
    let (length, unit) = match rest {
        [b'm', b's', ..] => (2, 1_000_000),
        [b's', ..] => (1, 1_000_000_000),
        [b'm', ..] => (1, 60_000_000_000),
        [b'h', ..] => (1, 3_600_000_000_000),
        [b'n', b's', ..] => (2, 1),
        _ => (MICROSECONDS.iter().find(|name| rest.starts_with(name.as_bytes()))?.len(), 1_000),
    };
    let part = fraction.iter().rev().fold(0, |part, digit| (part + i64::from(digit - b'0') * unit) / 10);
    Some((whole.checked_mul(unit)?.checked_add(part)?, &rest[length..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_exact() {
        for (text, nanos) in [
            ("0s", 0),
            ("850ns", 850),
            ("12.5µs", 12_500),
            ("12.5Âµs", 12_500),
            ("808.13645ms", 808_136_450),
            ("-812ms", -812_000_000),
            ("1m5.200071s", 65_200_071_000),
            ("1h0m0s", 3_600_000_000_000),
            ("2562047h47m16.854775807s", i64::MAX),
        ] {
            assert_eq!(Duration::parse(text), Some(Duration(nanos)), "{text}");
        }
    }

    #[test]
    fn anything_else_is_none() {
        for text in ["", "-", "5", "ms", ".s", "1d", "1s ", "2562048h", "99999999999999999999ns"] {
            assert_eq!(Duration::parse(text), None, "{text}");
        }
    }
}
