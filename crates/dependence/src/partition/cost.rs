//! Guesses a test class's duration from its code.
//!
//! Most classes take a few milliseconds, and a few take seconds. What matters is to suspect those
//! few, so each price is an average over calls that mostly cost nothing.

use furrow_bytecode::MemberRef;

pub const CLASS_US: u64 = 13_000;
pub const LOAD_US: u64 = 250;
const TEST_METHOD_US: u64 = 400;
const LOOP_US: u64 = 10_000;
const WAIT_US: u64 = 250_000;
/// For a pass over all the JDK's locales or time zones, whose data load one by one.
const SWEEP_US: u64 = 2_000_000;
/// Code under test mostly has its slow calls on paths that a test avoids.
const DISCOUNT_UNDER_TEST: u64 = 5;

/// What one method, or all that a test reaches, may spend time on.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    plain_us: u64,
    /// In sixteenths, the calls of test code that are in a loop, and those that are in two.
    looped: [u64; 2],
}

impl Effort {
    pub fn of_method(is_test: bool) -> Self {
        Self {
            plain_us: u64::from(is_test) * TEST_METHOD_US,
            looped: [0; 2],
        }
    }

    pub fn add_call(&mut self, callee: MemberRef, loops: i32, is_test: bool) {
        let starts = |prefix: &&str| callee.name.starts_with(prefix);
        let price_us = match (callee.owner, callee.name) {
            ("java/lang/Thread", "join") | ("java/lang/System", "gc") => WAIT_US,
            _ if ["sleep", "await", "waitFor"].iter().any(starts) => WAIT_US,
            _ if starts(&"getAvailable") && callee.owner.starts_with("java/") => SWEEP_US,
            _ => 0,
        };
        if is_test {
            self.plain_us += price_us;
            (self.looped.iter_mut().take(loops as usize)).for_each(|it| *it += 16);
        } else {
            self.plain_us += price_us / DISCOUNT_UNDER_TEST;
        }
    }

    /// Adds what is spent in `chance` of `certain` cases.
    pub fn add(&mut self, other: &Self, chance: u8, certain: u8) {
        let share = |whole: u64| whole * u64::from(chance) / u64::from(certain);
        self.plain_us += share(other.plain_us);
        self.looped = [0, 1].map(|it| self.looped[it] + share(other.looped[it]));
    }

    /// The first loop says more than the tenth.
    pub fn micros(&self) -> u64 {
        let loops = self.looped.map(|it| it.isqrt() * LOOP_US / 4);
        self.plain_us + loops[0] + loops[1]
    }
}
