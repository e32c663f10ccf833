//! Makes kept rows give way to sorts, joins and groups, so that both stay within one limit.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};

use super::Kept;

impl Kept {
    /// Returns `environment` with a pool that drops kept rows as it fills.
    pub fn share(self: &Arc<Self>, environment: &RuntimeEnv) -> Result<Arc<RuntimeEnv>> {
        let pool = Arc::new(SharedPool(Arc::clone(self)));
        RuntimeEnvBuilder::from_runtime_env(environment).with_memory_pool(pool).build_arc()
    }
}

/// It grants and refuses what the statements' own pool does, so keeping rows never makes a statement fail or spill.
struct SharedPool(Arc<Kept>);

impl MemoryPool for SharedPool {
    fn name(&self) -> &str {
        self.0.pool.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.0.pool.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.0.pool.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.0.pool.grow(reservation, additional);
        self.0.make_way();
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.0.pool.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        self.0.pool.try_grow(reservation, additional).inspect(|()| self.0.make_way())
    }

    fn reserved(&self) -> usize {
        self.0.pool.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.0.pool.memory_limit()
    }
}

impl fmt::Debug for SharedPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0.pool, formatter)
    }
}

impl fmt::Display for SharedPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0.pool, formatter)
    }
}
