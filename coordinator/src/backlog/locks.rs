//! The locks that all of a job's agents share.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::constraints::{Constraints, LockId};

#[derive(Default, Serialize, Deserialize)]
pub struct Locks {
    /// The unit whose lease has each.
    holders: BTreeMap<LockId, u32>,
    /// Until when a silent agent may still be running a class that had it.
    barred_until_ms: BTreeMap<LockId, i64>,
}

impl Locks {
    pub fn any_is_held(&self, locks: &[LockId]) -> bool {
        locks.iter().any(|it| self.holders.contains_key(it))
    }

    pub fn are_free(&self, locks: &[LockId], now_ms: i64) -> bool {
        let is_barred = |lock| self.barred_until_ms.get(lock) > Some(&now_ms);
        !self.any_is_held(locks) && !locks.iter().any(is_barred)
    }

    pub fn take(&mut self, constraints: &Constraints, locks: &[LockId], unit: u32) {
        for &lock in locks.iter().filter(|&&it| constraints.spans_agents(it)) {
            self.barred_until_ms.remove(&lock);
            self.holders.insert(lock, unit);
        }
    }

    pub fn release(&mut self, unit: u32) {
        self.holders.retain(|_, holder| *holder != unit);
    }

    /// Keeps the unit's locks from others for a while, even once they are released.
    pub fn bar(&mut self, unit: u32, until_ms: i64) {
        let own = self.holders.iter().filter(|&(_, &holder)| holder == unit);
        (self.barred_until_ms).extend(own.map(|(&lock, _)| (lock, until_ms)));
    }
}
