//! How the engine reaches the saved queries, which a later layer finds and reads.

use super::{Literal, Statement};
use crate::error::Result;

/// Where `saved()` finds its queries.
pub trait SavedQueries: Send + Sync {
    /// Parses the query of this name, with these values for its parameters.
    fn statement(&self, name: &str, arguments: Vec<(String, Literal)>) -> Result<Statement>;
}
