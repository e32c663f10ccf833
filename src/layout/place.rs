//! What a path says of a log.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The same for all the logs of one cluster. It is usually the top directory of a bundle.
    pub run: Option<String>,
    pub node: Option<String>,
    /// The pod, or a cloud's name for the stream. Logs of different writers share no record.
    pub writer: Option<String>,
    /// The name of the container or the service.
    pub component: Option<String>,
    /// A cloud stores one log as a file for each hour or batch. Their paths are the same up to this
    /// offset, and the rest sorts them from the oldest.
    pub batch_start: Option<usize>,
}

impl Place {
    pub(super) fn in_run(run: &str) -> Self {
        Self { run: Some(run.to_owned()), ..Self::default() }
    }

    pub(super) fn on_node(self, node: &str) -> Self {
        Self { node: Some(node.to_owned()), ..self }
    }

    pub(super) fn written_by(self, writer: &str) -> Self {
        Self { writer: Some(writer.to_owned()), ..self }
    }

    pub(super) fn of_component(self, component: &str) -> Self {
        Self { component: Some(component.to_owned()), ..self }
    }

    pub(super) fn of_container(self, namespace: &str, pod: &str, container: &str) -> Self {
        self.written_by(&format!("{namespace}/{pod}")).of_component(container)
    }

    pub(super) fn in_batches_from(self, offset: usize) -> Self {
        Self { batch_start: Some(offset), ..self }
    }

    /// Fills in from `other` what this does not say.
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            run: self.run.or(other.run),
            node: self.node.or(other.node),
            writer: self.writer.or(other.writer),
            component: self.component.or(other.component),
            batch_start: self.batch_start.or(other.batch_start),
        }
    }
}
