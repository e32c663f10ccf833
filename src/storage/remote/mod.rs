//! Objects in S3, Google Cloud Storage and Azure, and files behind HTTP.
//!
//! Requests run on a runtime of their own, since a scan reads synchronously. Neither a signed
//! URL's query nor a credential is ever part of a name or a message.

mod listing;
mod names;
mod object;
mod reader;
mod replies;
mod services;
mod store;

pub use self::listing::{Listed, list};
pub use self::names::{check_login, display, is_url};
pub use self::object::Object;
pub use self::store::Bucket;
