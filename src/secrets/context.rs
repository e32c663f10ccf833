//! What is known of a text before it is searched for secrets.

/// What the caller knows about a text, beyond what the text shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    None,
    /// It is part of a request about a Secret.
    OfSecret,
    /// It will be published, so any value that an error quotes counts as a secret.
    Public,
}
