//! Shares agents between jobs. It does no I/O.
//!
//! A free agent goes to the job with the highest priority, then the fewest workers, then the least
//! work left. A job that has gone long without any goes first, whatever its priority.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use furrow_protocol::{JobState, Trouble};
use serde::{Deserialize, Serialize};

use crate::millis;
use crate::round::Terms;

const STARVED_AFTER: Duration = Duration::from_secs(60);
/// How long a starved job keeps the agent that it gets, and any job its last one against that.
const TURN: Duration = Duration::from_secs(30);
/// Any shift lasts long enough to get something done.
const SHORTEST_TENURE: Duration = Duration::from_secs(1);
/// A shift that has been leaving for longer is held up by a long class, so nobody waits for it.
const LEAVING_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Abilities {
    pub jdks: BTreeSet<u32>,
    pub labels: BTreeSet<String>,
}

/// What a job wants of the fleet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Demand {
    pub job: i64,
    pub project: String,
    pub priority: i32,
    pub needs: Abilities,
    /// Agents that keep failing it.
    pub shunned: Vec<i64>,
    pub last_trouble: Option<Trouble>,
    /// Units without a lease, and their estimated time.
    pub waiting: usize,
    pub waiting_us: i64,
    /// Those that it has and that are not leaving, and how many more it could use.
    pub workers: usize,
    pub room: usize,
    pub served_at_ms: i64,
}

/// An agent.
#[derive(Clone, Default)]
pub struct Member {
    pub id: i64,
    pub name: String,
    pub slots: usize,
    pub abilities: Abilities,
    pub is_drained: bool,
    pub is_lost: bool,
    pub seen_at_ms: i64,
    /// Its job, and its shift there.
    pub shift: Option<(i64, Terms)>,
}

impl Demand {
    fn accepts(&self, agent: &Member) -> bool {
        self.matches(agent) && !agent.is_drained && !self.shunned.contains(&agent.id)
    }

    fn matches(&self, agent: &Member) -> bool {
        self.needs.jdks.is_subset(&agent.abilities.jdks)
            && self.needs.labels.is_subset(&agent.abilities.labels)
    }

    fn is_starved(&self, now_ms: i64) -> bool {
        self.workers == 0 && now_ms - self.served_at_ms > millis(STARVED_AFTER)
    }

    /// Lowest first.
    fn rank(&self, now_ms: i64) -> impl Ord + use<> {
        let starved_since = self.is_starved(now_ms).then_some(self.served_at_ms);
        let since = starved_since.unwrap_or(i64::MAX);
        let (workers, work) = (self.workers, self.waiting_us);
        (since, Reverse(self.priority), workers, work, self.job)
    }

    fn add(&mut self, agent: &Member) {
        let workers = agent.slots.min(self.room);
        self.workers += workers;
        self.room -= workers;
    }

    fn may_take(&self, holder: &Self, shift: &Terms, now_ms: i64) -> bool {
        let moved = shift.fork_numbers.len();
        let keeps_some = holder.workers > moved;
        // Fetching files may take longer than a turn, and would be done over and over.
        let Some(worked_ms) = shift.working_since_ms.map(|since| now_ms - since) else {
            return false;
        };
        if worked_ms < shift.tenure_ms {
            false
        } else if self.is_starved(now_ms) {
            keeps_some || worked_ms >= millis(TURN)
        } else if self.priority != holder.priority {
            self.priority > holder.priority
        } else if self.workers == 0 {
            keeps_some || self.waiting_us < holder.waiting_us / 2
        } else {
            self.workers + 2 * moved <= holder.workers
        }
    }
}

/// A free agent, by its index, and the job that it should join.
pub struct Placement {
    pub agent: usize,
    pub job: i64,
    pub tenure: Duration,
}

/// Each agent comes with the project that it could start soonest. `demands` ends as if all joined.
pub fn place(
    demands: &mut [Demand],
    agents: &[(&Member, Option<&str>)],
    now_ms: i64,
) -> Vec<Placement> {
    let mut free = Vec::from_iter(0..agents.len());
    let mut wanting = Vec::from_iter(demands.iter_mut().filter(|it| it.room > 0));
    let mut placements = Vec::new();
    while !free.is_empty()
        && let Some(first) = (0..wanting.len()).min_by_key(|&it| wanting[it].rank(now_ms))
    {
        let demand = &mut *wanting[first];
        let suitable = (0..free.len()).filter(|&it| demand.accepts(agents[free[it]].0));
        let is_cold = |&it: &usize| agents[free[it]].1 != Some(&demand.project);
        let chosen = suitable.min_by_key(is_cold).map(|it| free.remove(it));
        if let Some(agent) = chosen {
            let is_starved = demand.is_starved(now_ms);
            let tenure = if is_starved { TURN } else { SHORTEST_TENURE };
            let job = demand.job;
            placements.push(Placement { agent, job, tenure });
            demand.add(agents[agent].0);
        }
        if chosen.is_none() || demand.room == 0 {
            wanting.swap_remove(first);
        }
    }
    placements
}

/// The shifts that should end so that other jobs get their share, as job and agent.
pub fn dismissals(mut demands: Vec<Demand>, fleet: &[Member], now_ms: i64) -> Vec<(i64, i64)> {
    let is_soon_free = |agent: &&Member| match &agent.shift {
        Some((_, terms)) => {
            (terms.leaving_since_ms).is_some_and(|since| now_ms - since < millis(LEAVING_PATIENCE))
        }
        None => !agent.is_lost,
    };
    let supply = Vec::from_iter(fleet.iter().filter(is_soon_free).map(|it| (it, None)));
    place(&mut demands, &supply, now_ms);

    let mut dismissed = Vec::new();
    for agent in fleet {
        let Some((job, shift)) = &agent.shift else {
            continue;
        };
        let holder = demands.iter().position(|it| it.job == *job);
        let Some(holder) = holder.filter(|_| shift.leaving_since_ms.is_none()) else {
            continue;
        };
        let may_take = |&taker: &usize| {
            let taker = &demands[taker];
            taker.room > 0
                && taker.job != *job
                && taker.accepts(agent)
                && taker.may_take(&demands[holder], shift, now_ms)
        };
        let takers = (0..demands.len()).filter(may_take);
        let taker = takers.min_by_key(|&it| demands[it].rank(now_ms));
        if let Some(taker) = taker {
            demands[taker].add(agent);
        }
        if taker.is_some() || agent.is_drained {
            let holder = &mut demands[holder];
            holder.workers = holder.workers.saturating_sub(shift.fork_numbers.len());
            dismissed.push((*job, agent.id));
        }
    }
    dismissed
}

/// Why a job has no agent.
pub enum Obstacle {
    /// Waiting will mend it.
    Turn(String),
    /// Only a change to the fleet will.
    NoAgent(String),
    /// All that could run it have tried, so it should end in this state.
    Failures(JobState, String),
}

pub fn obstacle(demand: &Demand, fleet: &[Member]) -> Obstacle {
    let live = Vec::from_iter(fleet.iter().filter(|it| !it.is_lost));
    let matching = Vec::from_iter(live.iter().filter(|it| demand.matches(it)));
    let accepted = matching.iter().filter(|it| demand.accepts(it)).count();
    if accepted > 0 {
        let text = format!("its turn on the agents that match it, of which there are {accepted}");
        return Obstacle::Turn(text);
    }
    if let Some(last) = &demand.last_trouble
        && matching.iter().any(|it| !it.is_drained)
    {
        return match last {
            Trouble::Job(why) => Obstacle::Failures(JobState::Invalid, why.clone()),
            Trouble::Host(why) => {
                let text = format!("every agent that matches keeps failing; {why}");
                Obstacle::Failures(JobState::Error, text)
            }
        };
    }
    let jdks = (demand.needs.jdks.iter()).map(|jdk| {
        let is_offered = live.iter().any(|it| it.abilities.jdks.contains(jdk));
        (format!("JDK {jdk}"), is_offered)
    });
    let labels = (demand.needs.labels.iter()).map(|label| {
        let is_offered = live.iter().any(|it| it.abilities.labels.contains(label));
        (format!("the label {label}"), is_offered)
    });
    let needs = Vec::from_iter(jdks.chain(labels));
    let all = Vec::from_iter(needs.iter().map(|(need, _)| need.as_str())).join(" and ");
    let lacking = needs.iter().filter(|(_, is_offered)| !is_offered);
    let lacking = Vec::from_iter(lacking.map(|(need, _)| need.as_str())).join(" or ");
    let reason = if live.is_empty() {
        "none is connected".to_owned()
    } else if !matching.is_empty() {
        "all such agents are drained".to_owned()
    } else if lacking.is_empty() {
        "no one agent has all of that".to_owned()
    } else {
        format!("none has {lacking}")
    };
    Obstacle::NoAgent(format!("an agent with {all}: {reason}"))
}

#[cfg(test)]
mod tests;
