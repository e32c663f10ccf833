//! The rows that are taken straight from the summary of a stream.

use crate::diagnosis::reading::requests::Bin;
use crate::diagnosis::reading::templates::Group;
use crate::diagnosis::sheet::sheet;
use crate::diagnosis::sources::Origin;
use crate::diagnosis::terms::Phase;

sheet! {
    /// API requests, added up by their kind and their time. Health probes are left out.
    pub struct Count {
        pub origin: Origin,
        pub bin: Bin,
        pub phase: Phase,
    }
}

impl std::ops::Deref for Count {
    type Target = Bin;

    fn deref(&self) -> &Bin {
        &self.bin
    }
}

sheet! {
    /// Warnings and errors, added up by stream, template and innermost error.
    pub struct Template {
        pub origin: Origin,
        pub component: Option<std::sync::Arc<str>>,
        pub group: Group,
    }
}
