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
                let invalid = || Error::query(format!("{name}: cannot read `{line}`; write `{FORM}`"));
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
        let (default, description) = match rest.trim_start().strip_prefix('=').map(str::trim_start) {
            Some(rest) if rest.starts_with('\'') => rest.split_at(rest[1..].find('\'')? + 2),
            Some(rest) => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
            None => ("", rest),
        };
        let parameter = Self {
            name: name.trim_start_matches('$').to_owned(),
            of_type: Type::named(type_name)?,
            default: (!default.is_empty()).then(|| default.to_owned()),
            description: description.trim().to_owned(),
        };
        (parameter.default.is_none() || parameter.default_value().is_some()).then_some(parameter)
    }

    pub fn default_value(&self) -> Option<Literal> {
        match self.default.as_deref()? {
            null if null.eq_ignore_ascii_case("null") => Some(Literal::Null(self.of_type)),
            text => self.of_type.convert(&Literal::Text(text.trim_matches('\'').to_owned())),
        }
    }
}
