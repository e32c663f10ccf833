//! The exit statuses.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Damaged = 3,
    ConditionMet = 4,
    Interrupted = 130,
}
