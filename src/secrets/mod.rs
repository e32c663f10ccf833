//! Finds the secret values in log text, and masks them in what klogq writes for others to read.
//!
//! This module recognises a secret by where it stands or by its shape, and leaves all other text as
//! it is. [`rules`] lists the places and shapes. `redact` uses the same rules, and then goes further:
//! it also replaces every word that it does not know.

mod context;
mod decoded;
mod reach;
mod rule_set;
mod rules;

pub use self::context::Context;
pub use self::decoded::Decoded;
pub use self::reach::{Place, Text};
pub use self::rule_set::{Rule, RuleSet};
use self::rules::RULES;

/// The text that takes the place of a secret.
pub const MASK: &str = "MASKED";

impl Context {
    /// The context of any part of `record`.
    pub fn of_record(record: &str) -> Self {
        let is_of_secret = rules::holds_secret_data(&Text::new(&Decoded::new(record), Self::None));
        if is_of_secret { Self::OfSecret } else { Self::None }
    }
}

/// The places of the secrets in a text, in order and without overlaps.
pub fn find(decoded: &Decoded<'_>, context: Context) -> Vec<Place> {
    RULES.find(&Text::new(decoded, context)).into_iter().map(|(place, ())| place).collect()
}

/// The positions of the signs of secrets in `text`, in no order. This is much quicker than [`mask`].
pub fn clues(text: &str) -> impl Iterator<Item = usize> {
    RULES.clues(text).map(|(at, _)| at)
}

/// Returns `raw` with its secrets masked and their number, or `None` if it has none.
pub fn mask(raw: &str, context: Context) -> Option<(String, usize)> {
    let decoded = Decoded::new(raw);
    let mut places = find(&decoded, context);
    places.retain(|place| &decoded.text[place.range.clone()] != MASK);
    if places.is_empty() {
        return None;
    }
    let mut masked = String::with_capacity(raw.len());
    let mut copied = 0;
    for place in &places {
        masked.extend([decoded.raw_text(copied..place.range.start), place.filled_with(MASK)]);
        copied = place.range.end;
    }
    Some((masked + decoded.raw_text(copied..decoded.text.len()), places.len()))
}

#[cfg(test)]
pub mod tests;
