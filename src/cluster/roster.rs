//! Which workers are still there, and running work again when one is lost.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::common::Result as DataFusionResult;
use datafusion_distributed::WorkerResolver;
use parking_lot::Mutex;
use url::Url;

use super::channels::{Answer, CONNECTION_LOST, Channels};
use crate::error::Result;
use crate::monitor::{Level, Monitor};

/// For how long a lost worker is not tried again.
const ABSENCE: Duration = Duration::from_secs(300);
/// How often work is run again after a connection broke and every worker still answers, as after a quick restart.
const REPEATS_MAX: usize = 2;

#[derive(Clone)]
pub struct Roster {
    urls: Vec<Url>,
    /// When each lost worker was found to be so.
    lost: Arc<Mutex<HashMap<Url, Instant>>>,
    pub channels: Channels,
    monitor: Arc<Monitor>,
}

impl Roster {
    pub fn new(urls: Vec<Url>, channels: Channels, monitor: Arc<Monitor>) -> Self {
        Self { urls, lost: Arc::default(), channels, monitor }
    }

    pub fn present(&self) -> Vec<Url> {
        let lost = self.lost.lock();
        self.urls.iter().filter(|url| lost.get(*url).is_none_or(|since| since.elapsed() > ABSENCE)).cloned().collect()
    }

    /// Leaves out the workers that do not answer, with a notice. It fails if none does, or if one
    /// refuses the token or runs another version, since that is a mistake and no accident.
    pub async fn call(&self) -> Result<()> {
        let present = self.present();
        let answers = futures::future::try_join_all(present.iter().map(|url| self.channels.check(url))).await?;
        let silent = present.iter().zip(answers).filter_map(|(url, answer)| match answer {
            Answer::Ready => None,
            Answer::Lost(error) => Some((url, error)),
        });
        let mut silent: Vec<_> = silent.collect();
        if silent.len() == present.len()
            && let Some((_, error)) = silent.pop()
        {
            // The next statement tries them all again.
            self.lost.lock().clear();
            return Err(error);
        }
        for (url, error) in silent {
            self.lost.lock().insert(url.clone(), Instant::now());
            self.monitor
                .advise(Level::Warning, format!("{error}; it is lost, so the query is run on the other workers"));
        }
        Ok(())
    }

    /// Runs `attempt` until it succeeds, or fails for another reason than a lost worker.
    pub async fn surviving<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let mut repeats = 0;
        loop {
            let before = self.present();
            let error = match attempt().await {
                Err(error) => error,
                done => return done,
            };
            self.call().await?;
            let after = self.present();
            if before.iter().all(|url| after.contains(url)) {
                if repeats == REPEATS_MAX || !error.to_string().contains(CONNECTION_LOST) {
                    return Err(error);
                }
                repeats += 1;
                self.monitor.advise(Level::Warning, format!("{error}; the query is run again"));
            }
        }
    }
}

impl WorkerResolver for Roster {
    /// A stage of one task would run on the coordinator, so a lone worker is given two.
    fn get_urls(&self) -> DataFusionResult<Vec<Url>> {
        let present = self.present();
        Ok(present.iter().cycle().take(present.len().max(2)).cloned().collect())
    }
}
