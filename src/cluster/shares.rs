//! Dividing a leaf of a plan among the tasks that will run it.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;

use crate::input::{Log, Snapshot};
use crate::scan::{JobScan, Jobs, LogScan};
use crate::storage::{Location, Stored};

/// Opening a file costs about as much as reading this many bytes.
const BYTES_PER_FILE: u64 = 64 << 10;

pub fn is_divisible(plan: &dyn ExecutionPlan) -> bool {
    LogScan::of(plan).is_some() || JobScan::of(plan).is_some()
}

/// A plan for each of `count` tasks, or `None` if `plan` is not one of klogq's leaves.
pub fn divide(plan: &dyn ExecutionPlan, count: usize) -> Option<Result<Vec<Arc<dyn ExecutionPlan>>>> {
    if let Some(scan) = LogScan::of(plan) {
        let shares = share_logs(&scan.spec.logs, count);
        return Some(Ok(shares.into_iter().map(|logs| scan.with_logs(logs).into_plan()).collect()));
    }
    let scan = JobScan::of(plan)?;
    let jobs: Vec<_> = match &scan.jobs {
        Jobs::List(archives) => {
            let bytes = |(_, archive): &(u64, Stored)| archive.bytes;
            share_out(archives, count, bytes).into_iter().map(Jobs::List).collect()
        }
        Jobs::Read { task, shares, settings, window } => {
            let read = |shares| Jobs::Read { task: task.clone(), shares, settings: *settings, window: *window };
            share_out(shares, count, Snapshot::text_bytes).into_iter().map(read).collect()
        }
    };
    Some(jobs.into_iter().map(|jobs| Ok(JobScan::new(jobs, scan.partitions)?.into_plan())).collect())
}

/// The members of an archive stay together, so that only one worker has to unpack it. Each share is in file order.
fn share_logs(logs: &[Arc<Log>], count: usize) -> Vec<Vec<Arc<Log>>> {
    let mut groups: Vec<Vec<Arc<Log>>> = Vec::new();
    let mut places = HashMap::new();
    for log in logs {
        let place = match &log.parts[0].file.location {
            Location::Member(member) => *places.entry(&member.archive.name).or_insert(groups.len()),
            _ => groups.len(),
        };
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(Arc::clone(log));
    }
    let bytes = |group: &Vec<Arc<Log>>| group.iter().map(|log| log.text_bytes()).sum();
    let mut shares: Vec<_> = share_out(&groups, count, bytes).iter().map(|groups| groups.concat()).collect();
    shares.iter_mut().for_each(|share| share.sort_by_key(|log| log.parts[0].number));
    shares
}

/// Divides `items` into `count` shares of similar size, each of which keeps their order. Each item,
/// from the largest down, goes to the share that is smallest so far.
fn share_out<T: Clone>(items: &[T], count: usize, bytes: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    let mut by_size: Vec<_> = items.iter().map(bytes).enumerate().collect();
    by_size.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
    let mut shares = vec![(0, Vec::new()); count];
    for (index, bytes) in by_size {
        if let Some((total, share)) = shares.iter_mut().min_by_key(|(total, _)| *total) {
            *total += bytes + BYTES_PER_FILE;
            share.push(index);
        }
    }
    let in_order = |(_, mut share): (u64, Vec<usize>)| {
        share.sort_unstable();
        share.into_iter().map(|index| items[index].clone()).collect()
    };
    shares.into_iter().map(in_order).collect()
}
