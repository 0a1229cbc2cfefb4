//! Chooses what a worker runs next, and how.

use std::time::Duration;

use furrow_protocol::{Isolation, Lease, LeaseId, Mode};

use super::shifts::BASE_PATIENCE;
use super::{Held, Post, Round};
use crate::backlog::Taker;
use crate::roster::Unit;
use crate::{micros, millis};

/// After this many failed classes in a row, a suite's classes skip the shared JVM until one passes.
const BROKEN_STREAK: u32 = 3;
/// Short classes are leased together, up to this much time, so that asking costs little beside them.
const BATCH_TIME: Duration = Duration::from_millis(100);
const BATCH_CLASSES: usize = 64;
/// A class without history is taken to be like those just before it, but may hold up its whole batch.
const BATCH_GUESSES: i64 = 8;

impl Round<'_> {
    /// One worker's next leases.
    pub(super) fn grant(
        &mut self,
        post: &mut Post,
        fork_number: usize,
        warm_suite: Option<usize>,
    ) -> Vec<Lease> {
        let (roster, mut batch) = (self.roster, Vec::new());
        // Batches shrink towards the end, so that all workers finish together.
        let (backlog, workers) = (&self.progress.backlog, self.progress.crew.staying);
        let shares = 2 * workers;
        let most = BATCH_CLASSES.min(backlog.untouched / shares);
        let mut time_left_us = micros(BATCH_TIME).min(backlog.untouched_us / shares as i64);
        let constraints = &roster.constraints;
        let held = post.held.iter().take_while(|_| constraints.has_locks());
        let taker = Taker {
            fork_number,
            warm_suite,
            locks_in_shift: (held
                .flat_map(|it| constraints.locks_of(it.id().unit))
                .copied())
            .collect(),
            workers,
            now_ms: self.now_ms,
        };
        let mut next = self.progress.backlog.take(roster, &taker);
        while let Some(id) = next {
            let mut lease = self.lease(id);
            let suite = lease.suite;
            lease.worker = roster.may_partition(suite).then_some(fork_number);
            self.hold(post, &lease);
            time_left_us -= self.time_in_batch_us(id.unit);
            batch.push(lease);
            let fits = |&unit: &u32| {
                id.attempt == 1 && batch.len() < most && self.time_in_batch_us(unit) <= time_left_us
            };
            let following = self.progress.backlog.next_for(roster, suite, fork_number);
            next = (following.filter(fits))
                .map(|_| self.progress.backlog.take_next(roster, suite, fork_number));
        }
        self.extend_trail(&mut post.terms, fork_number, &batch);
        batch
    }

    pub(super) fn lease(&self, id: LeaseId) -> Lease {
        let (roster, unit) = (self.roster, self.roster.unit(id.unit));
        let followers = roster.constraints.followers(id.unit).iter();
        let followers = Vec::from_iter(followers.map(|&it| roster.unit(it).class.clone()));
        let inquiry = (id.attempt > 1).then(|| &self.inquiries[&id.unit]);
        let rules = roster.rules(unit.suite);
        let (mode, alone) = match followers.is_empty() {
            true => {
                (inquiry.and_then(|it| it.demand(rules))).unwrap_or_else(|| self.first_mode(unit))
            }
            false => inquiry.map_or((Mode::Fresh, false), |it| it.chain_demand(rules)),
        };
        let collisions = [&roster.plan.collisions, &self.progress.hints.collisions];
        let names = std::iter::once(unit.class)
            .chain(&followers)
            .map(|it| &it.name);
        let avoid = names.flat_map(|name| collisions.iter().filter_map(|it| it.get(name)));
        let limit = unit.suite.timeout;
        Lease {
            id,
            suite: unit.suite_index,
            class: unit.class.clone(),
            avoid: avoid.flatten().cloned().collect(),
            followers,
            worker: None,
            mode,
            alone: alone || inquiry.is_some_and(|it| it.is_suspect()),
            timeout: inquiry.map_or(limit, |it| it.timeout(limit)),
            is_brief: roster.plan.brief_suites[unit.suite_index],
        }
    }

    /// A class that is likely to fail runs at once as its confirmation would, and so only once.
    fn first_mode(&self, unit: Unit) -> (Mode, bool) {
        let hints = &self.progress.hints;
        let streak = hints.streaks.get(&unit.suite_index).copied();
        // A fresh JVM is not observed, so `--changed` would have to run a mended class once more.
        let is_unmended = unit.past.failed && !hints.has_mended && !unit.suite.observes;
        let is_likely_to_fail = streak >= Some(BROKEN_STREAK) || is_unmended;
        match self.roster.job().isolation {
            Isolation::None => (Mode::Usual, false),
            _ if is_likely_to_fail => (Mode::Fresh, self.roster.rules(unit.suite).is_crowded),
            _ if unit.past.needs_fresh_jvm => (Mode::Fresh, false),
            _ => (Mode::Usual, false),
        }
    }

    /// More than any batch has room for, unless the class is likely to be quick.
    fn time_in_batch_us(&self, unit: u32) -> i64 {
        let is_bound = self.roster.constraints.binds(unit);
        let (unit, job) = (self.roster.unit(unit), self.roster.job());
        let shares_a_jvm = job.isolation != Isolation::Fork
            && !unit.past.retires
            && self.first_mode(unit).0 == Mode::Usual;
        let pace_us = self.progress.hints.paces_us.get(&unit.suite_index);
        let guess_us = pace_us.map(|&it| it.max(micros(BATCH_TIME) / BATCH_GUESSES));
        let time_us = unit.past.duration.map(micros).or(guess_us);
        // Under fail-fast, no class may be waiting on an agent when one fails.
        let time_us = time_us.filter(|_| shares_a_jvm && !is_bound && !job.fail_fast);
        time_us.unwrap_or(micros(BATCH_TIME) + 1)
    }

    fn hold(&mut self, post: &mut Post, lease: &Lease) {
        post.held.push(Held(lease.id.unit, lease.id.attempt, false));
        self.progress.leased += 1;
        if self.progress.started_at_ms.is_none() {
            self.progress.started_at_ms = Some(self.now_ms);
            self.changes.waited_ms = Some(self.now_ms - self.progress.submitted_at_ms);
        }
        let own = 1 + lease.followers.len();
        let runs = own
            + match &lease.mode {
                Mode::Usual | Mode::Fresh => 0,
                Mode::After(predecessors) => predecessors.len(),
                Mode::Beside(_) => 3 * (own + lease.mode.company().len()),
            };
        let limit = self.roster.unit(lease.id.unit).suite.timeout;
        let time = limit.map_or(Duration::MAX, |it| it.saturating_mul(runs as u32));
        let terms = &mut post.terms;
        terms.patience_ms = (terms.patience_ms).max(millis(time.saturating_add(BASE_PATIENCE)));
        terms.progress_at_ms = self.now_ms;
        terms.working_since_ms.get_or_insert(self.now_ms);
    }
}
