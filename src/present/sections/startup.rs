//! How long a server took to start.

use serde::Deserialize;

use super::StreamScope;
use crate::error::Result;
use crate::output::grid::count;
use crate::present::section::{ROWS_MAX, Section};
use crate::present::words::joined;

/// A row of `startup`.
#[derive(Debug, Default, Deserialize)]
pub struct Start {
    serving_s: Option<f64>,
    caches_synced_s: Option<f64>,
    kubernetes_service_s: Option<f64>,
    kube_dns_s: Option<f64>,
}

impl Start {
    /// Each milestone, with the seconds from the start until it was reached.
    pub fn milestones(&self) -> [(&'static str, Option<f64>); 4] {
        [
            ("serving", self.serving_s),
            ("caches synced", self.caches_synced_s),
            ("default/kubernetes", self.kubernetes_service_s),
            ("kube-dns", self.kube_dns_s),
        ]
    }
}

impl StreamScope<'_> {
    pub(super) async fn startup(&self) -> Result<Option<Section>> {
        let answer = self.run::<Start>("startup", &[], ROWS_MAX).await?;
        let milestones = answer.rows.first().into_iter().flat_map(Start::milestones);
        let first = joined(", ", milestones.filter_map(|(name, seconds)| Some(format!("{name} +{:.1}s", seconds?))));
        let summary =
            if answer.total > 1 { format!("{}; the first: {first}", count(answer.total, "start")) } else { first };
        Ok(Section::new("Start-up", summary, &answer, &[]).unless_empty())
    }
}
