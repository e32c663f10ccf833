//! Fitting columns of text to a width, as a terminal measures it.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::escape::is_printable_ascii;

/// Narrows the widest of the columns that may be cut, to no less than `least`, until all add up
/// to `room`. Returns false if they still do not fit.
pub fn fit(widths: &mut [usize], may_cut: &[bool], room: usize, least: usize) -> bool {
    let total = |cap: usize| {
        widths.iter().zip(may_cut).map(|(&width, &cut)| if cut { width.min(cap) } else { width }).sum::<usize>()
    };
    let found = (least..=room.max(least)).rev().find(|&cap| total(cap) <= room);
    for (width, _) in widths.iter_mut().zip(may_cut).filter(|(_, cut)| **cut) {
        *width = (*width).min(found.unwrap_or(least));
    }
    found.is_some()
}

/// Shortens `text` to `width`, with `…` in place of its end.
pub fn cut(text: &str, width: usize) -> Cow<'_, str> {
    if text.len() <= width || text.width() <= width {
        return text.into();
    }
    let mut kept = head(text, width.saturating_sub(1));
    // A sequence can be wider than the sum of its characters, such as an emoji with a variation selector.
    while kept.width() >= width && !kept.is_empty() {
        kept = &kept[..kept.floor_char_boundary(kept.len() - 1)];
    }
    format!("{kept}…").into()
}

/// Shortens `text` to `width`, with `…` in place of its start.
pub fn cut_start(text: &str, width: usize) -> String {
    let reversed: String = text.chars().rev().collect();
    cut(&reversed, width).chars().rev().collect()
}

/// The longest start of `text` that fits `width`.
pub fn head(text: &str, width: usize) -> &str {
    let mut used = 0;
    let overflows = |(_, character): &(usize, char)| {
        used += character.width().unwrap_or(0);
        used > width
    };
    &text[..text.char_indices().find(overflows).map_or(text.len(), |(at, _)| at)]
}

pub fn pad(text: &str, width: usize, to_right: bool) -> String {
    let mut padded = String::new();
    push_padded(&mut padded, text, width, to_right);
    padded
}

pub fn push_padded(line: &mut String, text: &str, width: usize, to_right: bool) {
    const SPACES: &str = "                                ";
    let missing = width.saturating_sub(width_of(text));
    let [before, after] = if to_right { ["", text] } else { [text, ""] };
    line.push_str(before);
    (0..missing / SPACES.len()).for_each(|_| line.push_str(SPACES));
    line.push_str(&SPACES[..missing % SPACES.len()]);
    line.push_str(after);
}

fn width_of(text: &str) -> usize {
    if is_printable_ascii(text) { text.len() } else { text.width() }
}

/// Breaks `text` into lines of at most `width`, at spaces where it has any.
pub fn wrap(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    textwrap::wrap(text, textwrap::Options::new(width.max(2)).word_splitter(textwrap::WordSplitter::NoHyphenation))
}

/// Writes `1234567` as `1,234,567`.
pub fn grouped(number: usize) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A number with its noun, such as `1 row` or `2,000 rows`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}
