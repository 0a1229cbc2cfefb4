//! Settles the leases of chains.

use furrow_protocol::{Completion, LeaseId};

use super::{AttemptRecord, Round};
use crate::inquiry::{ChainStep, Step};
use crate::time_of;

impl Round<'_> {
    pub(super) fn settle_chain(&mut self, agent: i64, completion: Completion) {
        let (lease, roster) = (completion.lease, self.roster);
        if completion.followers.len() != roster.constraints.followers(lease.unit).len() {
            let reason = "an agent did not give one result for each class of the chain";
            return self.abandon_chain(agent, lease, reason);
        }
        let mut attempts = completion.followers;
        attempts.insert(0, completion.attempt);
        let record = |(id, attempt)| AttemptRecord::of(id, agent, &completion.mode, attempt);
        let records = self.member_ids(lease).zip(&attempts).map(record).collect();
        let rules = roster.rules(roster.unit(lease.unit).suite);
        let step = self.take_inquiry(lease).advance_chain(attempts, rules);
        self.follow_chain(lease, step, records);
    }

    pub(super) fn abandon_chain(&mut self, agent: i64, lease: LeaseId, reason: &str) {
        let ids = self.member_ids(lease);
        let records = Vec::from_iter(ids.map(|id| AttemptRecord::abandoned(id, agent)));
        let inquiry = self.take_inquiry(lease);
        let step = match inquiry.clone().abandon(reason, time_of(self.now_ms)) {
            Step::Again(next) | Step::Confirm(next, _) => ChainStep::Again(next.into(), Vec::new()),
            Step::Verdict(lost) => ChainStep::Verdicts(inquiry.give_up_chain(records.len(), &lost)),
        };
        self.follow_chain(lease, step, records);
    }

    fn follow_chain(&mut self, lease: LeaseId, step: ChainStep, mut records: Vec<AttemptRecord>) {
        match step {
            ChainStep::Again(inquiry, failures) => {
                for (place, run) in failures {
                    self.show_unconfirmed(records[place].lease.unit, run);
                }
                self.requeue(lease, *inquiry);
            }
            ChainStep::Verdicts(verdicts) => {
                self.close_lease(lease);
                for (record, verdict) in records.iter_mut().zip(verdicts) {
                    record.verdict = Some(self.conclude(record.lease.unit, verdict));
                }
            }
        }
        self.changes.attempts.extend(records);
    }

    fn member_ids(&self, lease: LeaseId) -> impl Iterator<Item = LeaseId> {
        let units = self.roster.constraints.members(lease.unit);
        units.map(move |unit| LeaseId { unit, ..lease })
    }
}
