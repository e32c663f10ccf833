//! The comments at the top of a query file, which describe it and declare its parameters.
//!
//! ```sql
//! -- The slowest traces.
//! -- @param limit int = 20   How many to show
//! -- @param stream text = null
//! SELECT ... LIMIT $limit
//! ```

use crate::engine::{Literal, Type};
use crate::error::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The first line.
    pub description: String,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub of_type: Type,
    /// Whether it is a list of that type.
    pub is_list: bool,
    /// The default as it was written.
    pub default: Option<String>,
    pub description: String,
}

/// The lines of the comments at the top of `sql`, without their `--`.
pub fn lines(sql: &str) -> impl Iterator<Item = &str> {
    let lines = sql.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map_while(|line| line.strip_prefix("--")).map(str::trim)
}

impl Header {
    /// `name` is what an error calls the query.
    pub fn parse(name: &str, sql: &str) -> Result<Self> {
        const FORM: &str = "@param NAME text|int|float|bool|timestamp [= DEFAULT] [DESCRIPTION]";
        let mut header = Self::default();
        for line in lines(sql) {
            if let Some(declaration) = line.strip_prefix("@param ") {
                let invalid = || {
                    Error::query(format!(
                        "{name}: cannot read `{line}`; write `{FORM}`, with [] after the type of a list, and a default of several words in quotes"
                    ))
                };
                header.parameters.push(Parameter::parse(declaration).ok_or_else(invalid)?);
            } else if header.description.is_empty() {
                line.clone_into(&mut header.description);
            }
        }
        Ok(header)
    }
}

impl Parameter {
    fn parse(declaration: &str) -> Option<Self> {
        fn word(text: &str) -> (&str, &str) {
            let text = text.trim_start();
            text.split_at(text.find([' ', '\t', '=']).unwrap_or(text.len()))
        }
        let (name, rest) = word(declaration);
        let (type_name, rest) = word(rest);
        let is_list = type_name.ends_with("[]");
        let of_type = Type::named(type_name.strip_suffix("[]").unwrap_or(type_name))?;
        let (default, description) = match rest.trim_start().strip_prefix('=') {
            // A list that ends in a comma would go on after the space.
            Some(rest) => {
                split_default(rest.trim_start(), of_type).filter(|(default, _)| !is_list || !default.ends_with(','))?
            }
            None => ("", rest),
        };
        let parameter = Self {
            name: name.trim_start_matches('$').to_owned(),
            of_type,
            is_list,
            default: (!default.is_empty()).then(|| default.to_owned()),
            description: description.trim().to_owned(),
        };
        (parameter.default.is_none() || parameter.default_value().is_some()).then_some(parameter)
    }

    pub fn default_value(&self) -> Option<Literal> {
        match self.default.as_deref()? {
            null if null.eq_ignore_ascii_case("null") => self.convert(&Literal::Null(self.of_type)),
            // A list is written `a,b`. SQL's brackets and quotes would become parts of its items, so they are refused.
            text if self.is_list && text.starts_with(['[', '(']) => None,
            text => self.convert(&Literal::Text(unquoted(text))).filter(|_| !self.is_list || !text.contains("','")),
        }
    }

    pub fn convert(&self, value: &Literal) -> Option<Literal> {
        if self.is_list { self.of_type.convert_to_list(value) } else { self.of_type.convert(value) }
    }

    pub fn type_name(&self) -> String {
        format!("{}{}", self.of_type.name(), if self.is_list { "[]" } else { "" })
    }
}

/// Splits a default from the description after it. Returns `None` if it is not clear where the default ends.
fn split_default(text: &str, of_type: Type) -> Option<(&str, &str)> {
    let word_ends = text.match_indices(char::is_whitespace).map(|(at, _)| at).chain([text.len()]);
    let mut splits = word_ends.map(|at| text.split_at(at));
    if let Some(quote) = text.chars().next().filter(|first| matches!(first, '\'' | '"')) {
        // Inside the quotes, a quote is doubled.
        return splits.find(|(default, _)| default.ends_with(quote) && default.matches(quote).count() % 2 == 0);
    }
    let first = splits.clone().next()?;
    let is_valid = |(default, _): &(&str, &str)| of_type.convert(&Literal::Text((*default).to_owned())).is_some();
    let (default, rest) =
        if of_type == Type::Timestamp { splits.take(3).filter(is_valid).last().unwrap_or(first) } else { first };
    // Two spaces set a description off. After one space, the next word may still be a part of the default.
    let next = rest.strip_prefix(' ').and_then(|rest| rest.split(char::is_whitespace).next()).unwrap_or_default();
    let is_zone =
        |word: &str| word.contains('/') || word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let goes_on = match of_type {
        _ if next.is_empty() || default.eq_ignore_ascii_case("null") => false,
        Type::Text => rest.trim_end().contains("  "),
        Type::Timestamp if is_zone(next) => next != "UTC",
        _ => next.trim_start_matches(['+', '-', '*']).starts_with(|first: char| first.is_ascii_digit()),
    };
    (!goes_on).then_some((default, rest))
}

fn unquoted(text: &str) -> String {
    let inside = |quote: &str| Some(text.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote));
    inside("'").or_else(|| inside("\"")).unwrap_or_else(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn default_of(declaration: &str) -> Option<(Literal, String)> {
        Parameter::parse(declaration).and_then(|parameter| Some((parameter.default_value()?, parameter.description)))
    }

    #[test]
    fn a_default_is_read_whole_and_without_its_quotes() {
        let time =
            |text: &str| Literal::Timestamp(text.parse::<chrono::DateTime<chrono::Utc>>().unwrap().timestamp_micros());
        let text = |text: &str| Literal::Text(text.to_owned());
        for (declaration, value) in [
            ("at timestamp = 2024-03-09 14:00:15  When", time("2024-03-09T14:00:15Z")),
            ("at timestamp = 2024-03-09 14:00 When", time("2024-03-09T14:00:00Z")),
            ("at timestamp = 2024-03-09 14:00:15+05:30 When", time("2024-03-09T08:30:15Z")),
            ("at timestamp = \"2024-03-09 14:00:15\" When", time("2024-03-09T14:00:15Z")),
            ("at timestamp = 2024-03-09 When", time("2024-03-09T00:00:00Z")),
            ("who text = \"night shift\"  When", text("night shift")),
            ("who text = 'it''s ''so'' here' When", text("it's 'so' here")),
            ("who text = 'null' When", text("null")),
            ("who text = '' When", text("")),
            ("who text = porter When", text("porter")),
            ("n int = '5' When", Literal::Int(5)),
        ] {
            assert_eq!(default_of(declaration), Some((value, "When".to_owned())), "{declaration}");
        }
    }

    #[test]
    fn a_default_whose_end_is_unclear_is_refused() {
        for declaration in [
            "at timestamp = 2024-03-09 2pm",
            "at timestamp = 2024-03-09 14:00:15 IST",
            "at timestamp = 2024-03-09 02:00:15 PM  When",
            "who text = night shift  Who",
            "who text = 'night shift",
            "n int = 10 000",
        ] {
            assert_eq!(default_of(declaration), None, "{declaration}");
        }
    }
}
