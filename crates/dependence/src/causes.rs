//! Groups failed classes under the class that is likeliest to have made them fail.
//!
//! An [`Inspector`] reads class files where the tests ran, and gives each failed class its leads.
//! [`group`] needs no class files, so it can run anywhere. It asks of each method how likely a
//! fault there is to fail just the tests that failed. All odds here are natural logarithms. The
//! constants of these modules were fitted to bugs planted in jsoup, Joda-Time and Commons DbUtils.

mod calls;
mod leads;
mod reach;
mod stack;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use furrow_protocol::{Lead, MAX_SUSPECTS, Suspect};
use rustc_hash::FxHashMap;

pub use leads::{Inspector, failed_methods};

const MOST_GROUPS: usize = 20;
/// How much less likely two faults are than one.
const ANOTHER_FAULT: f32 = 2.0;
/// How much less likely a fault is in a class that has not changed, if a suspect has.
const UNCHANGED: f32 = 12.0;
/// The weight of a class's failures grows with this power of their number, since they are alike.
const CROWD: f32 = 0.3;
/// Nor are those of different classes independent, so each class counts for this much.
const INDEPENDENCE: f32 = 0.7;
/// How fast a method's odds fall as fewer tests fail than it exposes, and as more do.
const TOO_FEW: f32 = 1.2;
const TOO_MANY: f32 = 0.6;
/// How fast they fall with the classes that ran it and passed.
const ALIBI: f32 = 0.5;
/// That grows with this power of the failed classes: a fault that many notice is hard to miss.
const ALIBI_CROWD: f32 = 1.5;
const RIVALS: usize = 3;
/// How much less likely than the cause a rival may be.
const RIVAL_ODDS: f32 = 3.0;

pub struct FailedClass<'a> {
    /// How many of its test methods failed.
    pub tests: usize,
    pub leads: &'a [Lead],
}

/// What is known besides the failures.
#[derive(Default)]
pub struct Background {
    /// The top-level classes that have changed since the tests passed.
    pub changed: BTreeSet<String>,
    /// By a method's id, how many classes were seen to run it, and passed.
    pub alibis: FxHashMap<u32, u32>,
}

/// Failed classes that one fault explains.
#[derive(Debug, PartialEq)]
pub struct Group<'a> {
    /// The top-level class that is likeliest to hold the fault.
    pub cause: &'a str,
    /// Indices of the failed classes, each with its lead to the cause. The first is the one that
    /// points at the cause most clearly.
    pub members: Vec<(usize, &'a Lead)>,
    /// The next likeliest classes.
    pub rivals: Vec<&'a str>,
}

/// That the fault is in one method.
struct Theory<'a> {
    prior: f32,
    exposure: f32,
    alibis: f32,
    explained: Vec<Explained<'a>>,
}

/// A failed class that a theory explains better than a fault of its own would.
#[derive(Clone, Copy)]
struct Explained<'a> {
    member: usize,
    tests: usize,
    lead: &'a Lead,
    gain: f32,
}

/// By class and method.
type Theories<'a> = BTreeMap<&'a str, BTreeMap<u32, Theory<'a>>>;

/// The largest group comes first. A class is in one group at most, and in none without leads.
pub fn group<'a>(failed: &[FailedClass<'a>], background: &Background) -> Vec<Group<'a>> {
    let mut theories = theories(failed, background);
    let mut groups = Vec::<Group>::new();
    for _ in 0..MOST_GROUPS {
        let Some(found) = likeliest(&theories) else {
            break;
        };
        let taken = BTreeSet::from_iter(found.members.iter().map(|it| it.0));
        theories.retain(|_, methods| {
            methods.retain(|_, theory| {
                theory.explained.retain(|it| !taken.contains(&it.member));
                !theory.explained.is_empty()
            });
            !methods.is_empty()
        });
        match groups.iter_mut().find(|it| it.cause == found.cause) {
            Some(group) => group.members.extend(found.members),
            None => groups.push(found),
        }
    }
    groups.sort_by_key(|it| std::cmp::Reverse(it.members.len()));
    groups
}

fn theories<'a>(failed: &[FailedClass<'a>], background: &Background) -> Theories<'a> {
    let mut theories = Theories::new();
    let is_changed = |lead: &Lead| background.changed.contains(&lead.class);
    let any_changed = failed.iter().flat_map(|it| it.leads).any(is_changed);
    for (member, &FailedClass { tests, leads }) in failed.iter().enumerate() {
        let weight = INDEPENDENCE * (tests as f32).powf(CROWD);
        let suspects = leads.iter().flat_map(|lead| {
            let is_unchanged = any_changed && !is_changed(lead);
            lead.suspects.iter().map(move |suspect| {
                let theory = Theory::new(suspect, is_unchanged, background);
                let fit = weight * (whole(suspect.nearness) - theory.exposure);
                let alone = theory.odds_of(1, tests) + fit;
                (lead, suspect.id, theory, fit, alone)
            })
        });
        let suspects = Vec::from_iter(suspects.take(MAX_SUSPECTS));
        let alone = log_sum(suspects.iter().map(|it| it.4)) - ANOTHER_FAULT;
        let best = suspects.iter().map(|it| it.4).fold(f32::MIN, f32::max);
        for (lead, id, theory, fit, odds) in suspects {
            let gain = fit - alone;
            if gain > 0.0 || odds == best {
                let methods = theories.entry(&lead.class).or_default();
                let explained = &mut methods.entry(id).or_insert(theory).explained;
                if explained.last().is_none_or(|it| it.member != member) {
                    explained.push(Explained {
                        member,
                        tests,
                        lead,
                        gain,
                    });
                }
            }
        }
    }
    theories
}

fn likeliest<'a>(theories: &Theories<'a>) -> Option<Group<'a>> {
    let classes = theories.iter().filter_map(|(&class, methods)| {
        let odds = Vec::from_iter(methods.values().map(Theory::odds));
        let (_, best) = (odds.iter().zip(methods.values())).max_by(|a, b| a.0.total_cmp(b.0))?;
        Some((class, log_sum(odds.iter().copied()), best))
    });
    let mut ranked = Vec::from_iter(classes);
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (&(cause, odds, theory), others) = ranked.split_first()?;
    let mut members = theory.explained.clone();
    members.sort_by(|a, b| {
        let is_own = b.lead.is_subject.cmp(&a.lead.is_subject);
        is_own.then(b.gain.total_cmp(&a.gain))
    });
    let explains_it = |it: &Theory| it.explained.iter().any(|it| it.member == members[0].member);
    let rivals = (others.iter()).filter(|it| it.1 > odds - RIVAL_ODDS && explains_it(it.2));
    Some(Group {
        cause,
        rivals: rivals.take(RIVALS).map(|it| it.0).collect(),
        members: members.iter().map(|it| (it.member, it.lead)).collect(),
    })
}

impl Theory<'_> {
    fn new(suspect: &Suspect, is_unchanged: bool, background: &Background) -> Self {
        Self {
            prior: whole(suspect.prior) - f32::from(is_unchanged) * UNCHANGED,
            exposure: whole(suspect.exposure),
            alibis: background
                .alibis
                .get(&suspect.id)
                .map_or(0.0, |&it| it as f32),
            explained: Vec::new(),
        }
    }

    fn odds(&self) -> f32 {
        let tests = self.explained.iter().map(|it| it.tests).sum();
        let gains: f32 = self.explained.iter().map(|it| it.gain).sum();
        self.odds_of(self.explained.len(), tests) + gains
    }

    /// That the fault is here, and fails so many classes and tests.
    fn odds_of(&self, classes: usize, tests: usize) -> f32 {
        let excess = (tests.max(1) as f32).ln() - self.exposure;
        let classes = classes as f32;
        let alibis = ALIBI * classes.powf(ALIBI_CROWD) * (self.alibis / classes).ln_1p();
        self.prior - (excess * TOO_MANY).max(-excess * TOO_FEW) - alibis
    }
}

fn whole(tenths: i16) -> f32 {
    f32::from(tenths) / 10.0
}

/// The logarithm of the sum of the numbers that have these logarithms.
fn log_sum(logarithms: impl Iterator<Item = f32> + Clone) -> f32 {
    let largest = logarithms.clone().fold(f32::MIN, f32::max);
    largest + logarithms.map(|it| (it - largest).exp()).sum::<f32>().ln()
}
