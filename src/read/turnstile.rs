//! A lock that threads get in the order of their tickets, which are the numbers of their blocks.

use parking_lot::{Condvar, Mutex};

#[derive(Debug)]
pub struct Turnstile<T> {
    inner: Mutex<Inner<T>>,
    moved: Condvar,
}

#[derive(Debug)]
struct Inner<T> {
    next: u64,
    is_broken: bool,
    state: T,
}

impl<T> Turnstile<T> {
    pub fn new(state: T) -> Self {
        Self { inner: Mutex::new(Inner { next: 0, is_broken: false, state }), moved: Condvar::new() }
    }

    /// Looks at the state as the turns so far have left it.
    pub fn peek<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.inner.lock().state)
    }

    /// Takes a place in the queue. Until it passes, the holder must wait for nothing but earlier
    /// tickets, or the queue could deadlock. That is why no code in between is `async`.
    pub fn queue(&self, ticket: u64) -> Turn<'_, T> {
        Turn { turnstile: self, ticket, has_passed: false }
    }
}

/// A place in the queue. If an error or a panic drops it unused, all later turns return `None`.
pub struct Turn<'a, T> {
    turnstile: &'a Turnstile<T>,
    ticket: u64,
    has_passed: bool,
}

impl<T> Turn<'_, T> {
    pub fn pass<R>(mut self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut inner = self.turnstile.inner.lock();
        self.turnstile.moved.wait_while(&mut inner, |inner| inner.next != self.ticket && !inner.is_broken);
        if inner.is_broken {
            return None;
        }
        let result = work(&mut inner.state);
        inner.next += 1;
        self.has_passed = true;
        Some(result)
    }
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        if !self.has_passed {
            self.turnstile.inner.lock().is_broken = true;
        }
        self.turnstile.moved.notify_all();
    }
}
