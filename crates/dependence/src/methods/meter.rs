//! Keeps an analysis within its budget.

use std::time::Instant;

use super::{Budget, Error};

pub struct Meter {
    start: Instant,
    budget: Budget,
}

impl Meter {
    pub fn start(budget: Budget) -> Self {
        let start = Instant::now();
        Self { start, budget }
    }

    /// Takes the memory in use, and returns what is left.
    pub fn check(&self, bytes: usize) -> Result<usize, Error> {
        if self.start.elapsed() >= self.budget.time {
            return Err(Error::OutOfTime);
        }
        self.budget
            .bytes
            .checked_sub(bytes)
            .ok_or(Error::OutOfMemory)
    }
}
