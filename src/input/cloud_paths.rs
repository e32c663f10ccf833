//! The directories in which clouds store a cluster's logs, one file for each hour or batch.
//!
//! ```text
//! RUN/STREAM/000000.gz                                                     CloudWatch's export to S3
//! RUN/2031/03/09/14/NAME-1-2031-03-09-14-05-00-UUID                        Firehose
//! RUN/cloudaudit.googleapis.com/activity/2031/03/09/14:00:00_14:59:59_S0.json      a GKE sink
//! insights-logs-CATEGORY/resourceId=CLUSTER/y=2031/m=03/d=09/h=14/m=00/PT1H.json   AKS
//! ```

use std::sync::LazyLock;

use regex::Regex;

/// What the path of such a file says.
#[derive(Debug, PartialEq, Eq)]
pub struct CloudPath {
    /// The same for all files of one log.
    pub log: String,
    /// Sorts those files from the oldest.
    pub order: String,
    /// The same for all logs of one cluster.
    pub run: String,
}

/// Each pattern has the groups `order` and `run`, and AKS also `cluster`.
static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"^(?:(?<run>.*)[/!])?[^/!]+-[0-9a-f]{32}/(?<order>[0-9]{6}(?:\.gz)?)$",
        r"^(?:(?<run>.*)[/!])?(?<order>[0-9]{4}(?:/[0-9]{2}){3}/[^/]+-[0-9]{4}(?:-[0-9]{2}){5}-[^/]+)$",
        r"^(?:(?<run>.*)[/!])?[a-z]+\.googleapis\.com/[^/]+/(?<order>[0-9]{4}(?:/[0-9]{2}){2}/[^/]+_[SA][0-9][^/]*)$",
        r"^(?:(?<run>.*?)[/!])??(?:insights-logs-[^/]+/)?(?<cluster>resourceId=.*)/(?<order>y=[0-9]{4}/.*PT1H\.json[^/]*)$",
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

impl CloudPath {
    pub fn of(path: &str) -> Option<Self> {
        // Most paths have too few digits for any of the patterns, which then need not be compiled.
        if path.bytes().filter(u8::is_ascii_digit).count() < 12 || path.ends_with(".log") {
            return None;
        }
        let parts = PATTERNS.iter().find_map(|pattern| pattern.captures(path))?;
        let order = parts.name("order")?;
        let run: Vec<_> = ["run", "cluster"].iter().filter_map(|name| Some(parts.name(name)?.as_str())).collect();
        Some(Self {
            log: path[..order.start()].to_owned(),
            order: order.as_str().to_owned(),
            run: if run.is_empty() { ".".to_owned() } else { run.join("/") },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logs_of_one_cluster_share_a_run() {
        for (path, run) in [
            ("out/task/kube-scheduler-0a1b2c3d4e5f60718293a4b5c6d7e8f9/000001.gz", "out/task"),
            ("out/2031/03/09/14/eks-1-2031-03-09-14-05-00-6f1c", "out"),
            ("a.zip!container.googleapis.com/apiserver/2031/03/09/14:00:00_14:59:59_S0.json", "a.zip"),
            (
                "out/insights-logs-kube-audit/resourceId=/S/1/C/y=2031/m=03/d=09/h=14/m=00/PT1H.json",
                "out/resourceId=/S/1/C",
            ),
            ("insights-logs-guard/resourceId=/S/1/C/y=2031/m=03/d=09/h=14/m=00/PT1H.json", "resourceId=/S/1/C"),
        ] {
            assert_eq!(CloudPath::of(path).unwrap().run, run);
        }
    }
}
