//! Notices on their way from a worker to the user. They travel as the label of a metric, since a
//! task's metrics are sent to the coordinator when it ends, and a statement waits for them.

use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};

use crate::monitor::Monitor;

const LABEL: &str = "klogq_notices";

pub(super) fn as_metrics(monitor: &Monitor) -> ExecutionPlanMetricsSet {
    let metrics = ExecutionPlanMetricsSet::new();
    if let Some(notices) = monitor.for_relay() {
        let notices = serde_json::to_string(&notices).expect("every key is text");
        MetricBuilder::new(&metrics).with_new_label(LABEL, notices).global_counter("notices").add(1);
    }
    metrics
}

/// Gives `monitor` the notices that a worker put among the metrics of one node.
pub fn receive_notices(metrics: &MetricsSet, monitor: &Monitor) -> serde_json::Result<()> {
    let labels = metrics.iter().flat_map(|metric| metric.labels()).filter(|label| label.name() == LABEL);
    labels.map(|label| serde_json::from_str(label.value())).try_for_each(|notices| notices.map(|it| monitor.relay(it)))
}
