//! Query files: their header, their parameters, and the built-in ones.
//!
//! ```sql
//! -- The slowest traces.
//! -- @param limit int = 20   How many to show
//! -- @param stream text = null
//! SELECT ... LIMIT $limit
//! ```

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::{Context, Error, Result};
use crate::klog::time::Micros;

macro_rules! built_in {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../queries/", $name, ".sql")))),*] };
}

const BUILT_IN: &[(&str, &str)] = built_in!(
    "api-groups" "auth-failures" "call-sites" "episode" "episodes" "errors-by-source" "errors-by-template"
    "etcd-during-stalls" "etcd-summary" "expensive-lists" "failed-requests" "health" "ip-owner" "latency-by-resource"
    "latency-percentiles" "leader-election" "lease-renewals" "leases-at-risk" "marks" "out-of-order" "overview"
    "request-story" "restarts" "service-ips" "silences" "slow-clients" "slowest-traces" "stalls" "startup" "templates"
    "throttling" "time-by-cause" "time-by-step" "timeouts" "top-talkers" "trace" "trace-latency" "unexplained-traces"
    "webhook-dials" "webhook-failures" "webhooks-before-service"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Text,
    Int,
    Float,
    Bool,
    Timestamp,
}

impl Type {
    const NAMES: [(&str, Self); 8] = [
        ("text", Self::Text),
        ("int", Self::Int),
        ("float", Self::Float),
        ("bool", Self::Bool),
        ("timestamp", Self::Timestamp),
        ("integer", Self::Int),
        ("double", Self::Float),
        ("boolean", Self::Bool),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    /// Some value of this type.
    pub fn example(self) -> Value {
        [Value::Text("x".to_owned()), Value::Int(1), Value::Float(1.0), Value::Bool(true), Value::Timestamp(0)]
            [self as usize]
            .clone()
    }

    fn parse(self, text: &str) -> Option<Value> {
        Some(match self {
            Self::Text => Value::Text(text.to_owned()),
            Self::Int => Value::Int(text.parse().ok()?),
            Self::Float => Value::Float(text.parse().ok()?),
            Self::Bool => Value::Bool(text.parse().ok()?),
            Self::Timestamp => {
                Value::Timestamp(crate::klog::time::Dated::parse_loosely(text).map(|at| at.utc().unwrap_or(at.local))?)
            }
        })
    }
}

/// A parameter's value.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null(Type),
    Text(String),
    Int(i64),
    Float(f64),
    Bool(bool),
    Timestamp(Micros),
}

pub type Values = BTreeMap<String, Value>;

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub of_type: Type,
    /// As written.
    pub default: Option<String>,
    pub description: String,
}

/// SQL, with what its header declares.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub name: String,
    pub sql: String,
    pub description: String,
    pub parameters: Vec<Parameter>,
}

impl Query {
    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|(name, sql)| Self::parse(name, sql).expect("built-in queries are tested"))
    }

    /// A file if `name` ends in `.sql`, else a built-in query.
    pub fn find(name: &str) -> Result<Self> {
        if name.ends_with(".sql") {
            return Self::read(Path::new(name));
        }
        let (_, sql) = BUILT_IN.iter().find(|(known, _)| *known == name).ok_or_else(|| {
            let hint = crate::engine::did_you_mean(name, BUILT_IN.iter().map(|(known, _)| *known));
            Error::new(format!(
                "there is no saved query `{name}`.{hint} `klogq queries` lists them; a file's name must end in .sql"
            ))
        })?;
        Self::parse(name, sql)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).about(path.display())?;
        // Editors on Windows save with a byte-order mark, and PowerShell in UTF-16.
        let (sql, ..) = encoding_rs::UTF_8.decode(&bytes);
        Self::parse(&path.to_string_lossy(), &sql)
    }

    pub fn parse(name: &str, sql: &str) -> Result<Self> {
        let mut query =
            Self { name: name.to_owned(), sql: sql.to_owned(), description: String::new(), parameters: Vec::new() };
        for line in sql
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map_while(|line| line.strip_prefix("--"))
            .map(str::trim)
        {
            if let Some(declaration) = line.strip_prefix("@param ") {
                let usage = || {
                    Error::new(format!(
                        "{name}: cannot read `{line}`; write `@param NAME text|int|float|bool|timestamp [= DEFAULT] [DESCRIPTION]`"
                    ))
                };
                query.parameters.push(Parameter::parse(declaration).ok_or_else(usage)?);
            } else if query.description.is_empty() {
                line.clone_into(&mut query.description);
            }
        }
        Ok(query)
    }

    /// The defaults, overruled by `NAME=VALUE` arguments. A parameter that is not declared is text.
    pub fn values(&self, arguments: &[(String, String)]) -> Result<Values> {
        let defaults =
            self.parameters.iter().filter_map(|parameter| Some((parameter.name.clone(), parameter.default_value()?)));
        let mut values: Values = defaults.collect();
        for (name, text) in arguments {
            let declared = self.parameters.iter().find(|parameter| parameter.name == *name);
            // A mistyped name would otherwise leave the default in force without a word.
            let mut uses = self.sql.split('$').skip(1).filter_map(|rest| rest.strip_prefix(name.as_str()));
            if declared.is_none()
                && uses.all(|rest| rest.starts_with(|next: char| next.is_alphanumeric() || next == '_'))
            {
                let hint =
                    crate::engine::did_you_mean(name, self.parameters.iter().map(|parameter| parameter.name.as_str()));
                return Err(Error::new(format!("{} has no parameter `{name}`.{hint}", self.name)));
            }
            let of_type = declared.map_or(Type::Text, |parameter| parameter.of_type);
            let mistyped = || {
                Error::new(format!("the parameter `{name}` must be of type {}, which `{text}` is not", of_type.name()))
            };
            values.insert(name.clone(), of_type.parse(text).ok_or_else(mistyped)?);
        }
        match self.parameters.iter().find(|parameter| !values.contains_key(&parameter.name)) {
            Some(Parameter { name, of_type, description, .. }) => {
                let what = if description.is_empty() { String::new() } else { format!(" ({description})") };
                Err(Error::new(format!(
                    "the parameter `{name}`{what} has no value; give it with -p {name}={}",
                    of_type.name().to_uppercase()
                )))
            }
            None => Ok(values),
        }
    }
}

/// Splits `NAME=VALUE`.
pub fn argument(text: &str) -> Result<(String, String), String> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or_else(|| format!("`{text}` is not NAME=VALUE"))?;
    Ok((name.trim_start_matches('$').to_owned(), value.to_owned()))
}

impl Parameter {
    fn parse(declaration: &str) -> Option<Self> {
        fn word(text: &str) -> (&str, &str) {
            let text = text.trim_start();
            text.split_at(text.find([' ', '\t', '=']).unwrap_or(text.len()))
        }
        let (name, rest) = word(declaration);
        let (type_name, rest) = word(rest);
        let (_, of_type) = Type::NAMES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(type_name))?;
        let (default, description) = match rest.trim_start().strip_prefix('=').map(str::trim_start) {
            Some(rest) if rest.starts_with('\'') => rest.split_at(rest[1..].find('\'')? + 2),
            Some(rest) => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
            None => ("", rest),
        };
        let default = (!default.is_empty()).then(|| default.to_owned());
        let parameter = Self {
            name: name.trim_start_matches('$').to_owned(),
            of_type,
            default,
            description: description.trim().to_owned(),
        };
        (parameter.default.is_none() || parameter.default_value().is_some()).then_some(parameter)
    }

    fn default_value(&self) -> Option<Value> {
        match self.default.as_deref()? {
            null if null.eq_ignore_ascii_case("null") => Some(Value::Null(self.of_type)),
            text => self.of_type.parse(text.trim_matches('\'')),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_in_queries_is_built_in_and_described() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/queries")).unwrap();
        let mut names: Vec<_> =
            files.map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned()).collect();
        names.sort();
        assert_eq!(Query::built_in().map(|query| query.name).collect::<Vec<_>>(), names);
        assert!(Query::built_in().all(|query| (10..=100).contains(&query.description.len())));
    }
}
