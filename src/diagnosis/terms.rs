//! The fixed sets of words that checks and findings use.

/// An enum whose values are written as words.
pub trait Term: Copy + PartialEq + 'static {
    const NAMES: &[(&str, Self)];

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, value)| *value == self).map_or("", |(name, _)| name)
    }

    fn parse(word: &str) -> Result<Self, String> {
        Self::NAMES.iter().find(|(name, _)| *name == word).map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<_> = Self::NAMES.iter().map(|(name, _)| format!("`{name}`")).collect();
            format!("must be {}, not `{word}`", names.join(" or "))
        })
    }
}

/// How bad something is, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    #[default]
    None,
    Degraded,
    Failing,
}

impl Term for Impact {
    const NAMES: &[(&str, Self)] = &[("none", Self::None), ("degraded", Self::Degraded), ("failing", Self::Failing)];
}

/// How a cause is known, from the stronger evidence to the weaker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// A message names it.
    #[default]
    Stated,
    /// It follows from timings and counts.
    Inferred,
}

impl Term for Basis {
    const NAMES: &[(&str, Self)] = &[("stated", Self::Stated), ("inferred", Self::Inferred)];
}

/// Which requests a cause can harm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Only those that its own rows cite.
    #[default]
    Own,
    /// Any request, so it explains every effect at the same time.
    Cluster,
}

impl Term for Scope {
    const NAMES: &[(&str, Self)] = &[("own", Self::Own), ("cluster", Self::Cluster)];
}

/// What a finding is, in the order in which findings are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Cause,
    Effect,
    Note,
}

impl Term for Role {
    const NAMES: &[(&str, Self)] = &[("cause", Self::Cause), ("effect", Self::Effect), ("note", Self::Note)];
}
