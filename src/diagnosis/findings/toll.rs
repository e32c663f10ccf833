//! Adding up the requests and clients that rows of checks count.

use std::collections::{HashMap, HashSet};

use super::victims;
use crate::diagnosis::checks::Observed;
use crate::diagnosis::counts::Count;

/// A count is `None` where no log counts it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Toll {
    pub failed_requests: Option<i64>,
    /// The failed requests that got a 4xx status.
    pub refused_requests: Option<i64>,
    pub slow_requests: Option<i64>,
    pub clients: Option<i64>,
}

impl Toll {
    /// The audit log, traces and messages may each count the same request. So each source is added
    /// up by itself, and the largest total is taken.
    pub fn of<'a>(rows: impl Iterator<Item = &'a Observed>) -> Self {
        let mut by_source = HashMap::<&str, (Self, HashSet<&str>)>::new();
        for row in rows.filter(|row| row.failed_requests.is_some() || row.slow_requests.is_some()) {
            let (total, clients) = by_source.entry(&row.source).or_default();
            add(&mut total.failed_requests, row.failed_requests);
            add(&mut total.refused_requests, row.failed_requests.map(|count| if row.is_refusal() { count } else { 0 }));
            add(&mut total.slow_requests, row.slow_requests);
            clients.extend(row.client.as_deref());
            let known = row.clients.unwrap_or(0).max(clients.len() as i64);
            total.clients = total.clients.max((known > 0).then_some(known));
        }
        by_source.into_values().fold(Self::default(), |most, (total, _)| Self {
            failed_requests: most.failed_requests.max(total.failed_requests),
            refused_requests: most.refused_requests.max(total.refused_requests),
            slow_requests: most.slow_requests.max(total.slow_requests),
            clients: most.clients.max(total.clients),
        })
    }

    /// A stall gives only the number of its clients, so those of several cannot be added up. The requests name them.
    pub fn with_clients_of(self, harmed: &[&Count]) -> Self {
        let named = (!harmed.is_empty()).then(|| victims::clients(harmed));
        let are_all = harmed.iter().map(|count| count.requests).sum::<i64>() >= self.requests();
        Self { clients: if are_all { named.or(self.clients) } else { named.max(self.clients) }, ..self }
    }

    pub fn requests(self) -> i64 {
        self.failed_requests.unwrap_or(0) + self.slow_requests.unwrap_or(0)
    }
}

fn add(total: &mut Option<i64>, count: Option<i64>) {
    if let Some(count) = count {
        *total.get_or_insert(0) += count;
    }
}
