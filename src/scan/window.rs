//! The span of time to which a session is limited.

use serde::{Deserialize, Serialize};

use crate::klog::time::Micros;
use crate::read::Sieve;

/// The times of `--since` and `--until`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub since: Option<Micros>,
    pub until: Option<Micros>,
    /// How long before the present `since` was given as, if it was. It then slides while logs are followed.
    pub span: Option<Micros>,
}

impl Window {
    pub fn is_unbounded(self) -> bool {
        self == Self::default()
    }

    #[cfg(feature = "cli")]
    pub fn slid_to(self, now: Micros) -> Self {
        Self { since: self.since.max(self.span.map(|span| now - span)), ..self }
    }

    pub fn sieve(self) -> Sieve {
        match (self.since, self.until) {
            (None, None) => Sieve::Everything,
            (since, until) => Sieve::Between(since.unwrap_or(Micros::MIN), until.unwrap_or(Micros::MAX)),
        }
    }
}
