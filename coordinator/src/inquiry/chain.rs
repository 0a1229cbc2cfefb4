//! The inquiry into a chain. Each class has its own, but they can only run together: the first that
//! is still open says how, and the verdicts count once all have one.

use furrow_protocol::{Attempt, ClassRun, Ending, Mode, Outcome};
use serde::{Deserialize, Serialize};

use super::{Inquiry, Rules, Step, Verdict, fail};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Member {
    Open(Inquiry),
    Settled(Verdict),
}

pub enum ChainStep {
    /// With the failures to show meanwhile, by their places in the chain.
    Again(Box<Inquiry>, Vec<(usize, ClassRun)>),
    Verdicts(Vec<Verdict>),
}

impl Inquiry {
    /// How the chain's next attempt must run, and whether alone.
    pub fn chain_demand(&self, rules: Rules) -> (Mode, bool) {
        let mut demands = self.members.iter().filter_map(|it| it.demand(rules));
        let (mode, alone) = demands.next().unwrap_or((Mode::Fresh, false));
        let alone = alone || demands.any(|(other, alone)| alone && other == mode);
        (mode, alone)
    }

    /// Takes an attempt for each class. Only those count whose class asked for such a run, or
    /// that fail a class which had passed.
    pub fn advance_chain(mut self, attempts: Vec<Attempt>, rules: Rules) -> ChainStep {
        let (mode, _) = self.chain_demand(rules);
        (self.members).resize_with(attempts.len(), || Member::Open(Self::default()));
        let (mut shown, mut relapses) = (Vec::new(), self.relapses);
        let advance = |(place, (member, attempt)): (usize, (Member, Attempt))| {
            let counts = member.demand(rules).is_some_and(|(it, _)| it == mode);
            match member {
                Member::Open(inquiry) if counts => match inquiry.advance(&mode, attempt, rules) {
                    Step::Again(next) => Member::Open(next),
                    Step::Confirm(next, run) => {
                        shown.push((place, run));
                        Member::Open(next)
                    }
                    Step::Verdict(verdict) => Member::Settled(verdict),
                },
                // The classes of a chain pass together or not at all.
                Member::Settled(earlier)
                    if mode == Mode::Fresh && is_relapse(&earlier, &attempt) =>
                {
                    relapses += 1;
                    match fail(
                        attempt.run,
                        Vec::new(),
                        rules.retries.saturating_sub(relapses),
                    ) {
                        Step::Again(next) | Step::Confirm(next, _) => Member::Open(next),
                        Step::Verdict(verdict) => Member::Settled(verdict),
                    }
                }
                unchanged => unchanged,
            }
        };
        let members = self.members.into_iter().zip(attempts).enumerate();
        let members = Vec::from_iter(members.map(advance));
        if members.iter().any(|it| matches!(it, Member::Open(_))) {
            let next = Self {
                members,
                relapses,
                ..Self::default()
            };
            return ChainStep::Again(next.into(), shown);
        }
        ChainStep::Verdicts(members.into_iter().filter_map(Member::verdict).collect())
    }

    /// Ends a chain of so many classes, of which those without a verdict get this one.
    pub fn give_up_chain(&self, length: usize, lost: &Verdict) -> Vec<Verdict> {
        let settled = |place| self.members.get(place).cloned().and_then(Member::verdict);
        Vec::from_iter((0..length).map(|place| settled(place).unwrap_or_else(|| lost.clone())))
    }
}

fn is_relapse(earlier: &Verdict, attempt: &Attempt) -> bool {
    let is_lost = matches!(attempt.run.ending, Ending::Lost { .. });
    earlier.outcome != Outcome::Failed && attempt.run.outcome() == Outcome::Failed && !is_lost
}

impl Member {
    fn demand(&self, rules: Rules) -> Option<(Mode, bool)> {
        match self {
            Self::Open(inquiry) => inquiry.demand(rules).or(Some((Mode::Fresh, false))),
            Self::Settled(_) => None,
        }
    }

    fn verdict(self) -> Option<Verdict> {
        match self {
            Self::Open(_) => None,
            Self::Settled(verdict) => Some(verdict),
        }
    }
}
