//! Applies a batch of requests to one job. It does no I/O: the store locks the job, loads what the
//! batch touches, and writes the [`Changes`] in the same transaction.

mod chains;
mod leasing;
mod preview;
mod settling;
mod shifts;
mod surveys;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use furrow_protocol::{
    Course, Digest, Event, JobState, LeaseId, Orders, OutputFile, Report, Shift, ShiftEnd, Survey,
};
use serde::{Deserialize, Serialize};

pub use self::preview::preview;
pub use self::settling::{AttemptRecord, Lesson};
pub use self::surveys::{Draft, Surveying, Trail};
use crate::inquiry::Inquiry;
use crate::progress::Progress;
use crate::roster::Roster;

pub enum Request {
    Join(Applicant),
    Report(Caller, Report),
    End(Caller, ShiftEnd),
    /// Ends the shift if it is overdue still.
    Expire {
        agent: i64,
    },
    /// Tells the shift to leave.
    Dismiss {
        agent: i64,
    },
    /// Ends the job now.
    Stop(JobState, Option<String>),
}

pub struct Applicant {
    pub agent: i64,
    pub name: String,
    pub badge: Digest,
    pub slots: usize,
    /// For how long no other job may take the agent.
    pub tenure: Duration,
}

#[derive(Clone, Copy)]
pub struct Caller {
    pub agent: i64,
    pub badge: Digest,
    pub shift: u32,
}

pub enum Answer {
    Shift(Shift),
    Orders(Orders),
    /// Also for a shift or job that is over.
    Nothing,
    /// The caller is not the agent that it names.
    Refused,
}

/// An open shift.
pub struct Post {
    pub terms: Terms,
    pub seen_at_ms: i64,
    pub held: Vec<Held>,
    pub is_new: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub number: u32,
    pub agent_name: String,
    pub badge: Digest,
    pub fork_numbers: Vec<usize>,
    /// When it got its first lease, and for how long after that no other job may take the agent.
    pub working_since_ms: Option<i64>,
    pub tenure_ms: i64,
    pub leaving_since_ms: Option<i64>,
    /// When a class last began or ended, and how long after that heartbeats stop being enough.
    pub progress_at_ms: i64,
    pub patience_ms: i64,
    /// By fork number.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub trails: BTreeMap<usize, Trail>,
}

/// An open lease: unit, attempt, and whether its class has begun.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Held(u32, u32, bool);

pub struct Round<'a> {
    pub roster: &'a Roster,
    pub now_ms: i64,
    pub lease_time: Duration,
    pub progress: Progress,
    /// By agent: the job's shifts that the batch names.
    pub posts: HashMap<i64, Post>,
    /// The applicants that are free to work.
    pub eligible: HashSet<i64>,
    /// By unit: at least those of [`Self::inquiries_needed`].
    pub inquiries: HashMap<u32, Inquiry>,
    pub changes: Changes,
}

#[derive(Default)]
pub struct Changes {
    pub events: Vec<Event>,
    pub attempts: Vec<AttemptRecord>,
    /// Each verdict's unit, and its index in `events`.
    pub verdicts: Vec<(u32, usize)>,
    /// Units whose inquiry has changed or ended.
    pub inquiries: HashSet<u32>,
    /// By module, execution and class. The order keeps two jobs from locking each other out.
    pub lessons: BTreeMap<(String, String, String), Lesson>,
    pub collisions: Vec<(String, String)>,
    pub outputs: Vec<OutputFile>,
    pub surveys: Vec<Survey>,
    pub has_partitioned: bool,
    /// Agents whose shift ended.
    pub closed: Vec<i64>,
    /// Those of them that said so themselves.
    pub returned: Vec<i64>,
    pub expired_leases: u64,
    /// How long the job waited for its first lease, if it got that now.
    pub waited_ms: Option<i64>,
    pub ending: Option<(JobState, Option<String>)>,
}

impl Request {
    pub fn agent(&self) -> Option<i64> {
        match self {
            Self::Join(Applicant { agent, .. })
            | Self::Report(Caller { agent, .. }, _)
            | Self::End(Caller { agent, .. }, _)
            | Self::Expire { agent }
            | Self::Dismiss { agent } => Some(*agent),
            Self::Stop(..) => None,
        }
    }
}

impl Answer {
    pub fn into_orders(self) -> Orders {
        match self {
            Self::Orders(orders) => orders,
            _ => Orders {
                leases: Vec::new(),
                course: Course::Abort,
                survey: None,
            },
        }
    }
}

impl Held {
    fn id(self) -> LeaseId {
        let Self(unit, attempt, _) = self;
        LeaseId { unit, attempt }
    }

    fn has_begun(self) -> bool {
        self.2
    }
}

impl Round<'_> {
    /// The units with earlier attempts that the requests can close or lease.
    pub fn inquiries_needed(&self, requests: &[Request]) -> Vec<u32> {
        let (mut units, mut idle) = (Vec::new(), 0);
        for request in requests {
            let kept: &[LeaseId] = match request {
                Request::Report(_, report) => {
                    idle += report.idle.len();
                    &report.holding
                }
                _ => &[],
            };
            let post = request.agent().and_then(|agent| self.posts.get(&agent));
            let held = post.into_iter().flat_map(|it| &it.held).map(|it| it.id());
            units.extend(held.filter(|it| it.attempt > 1 && !kept.contains(it)));
            if let Request::Report(_, report) = request {
                let finished = report.finished.iter().map(|it| it.lease);
                units.extend(finished.filter(|it| it.attempt > 1));
            }
        }
        let backlog = &self.progress.backlog;
        units.extend(backlog.again.iter().take(idle));
        if idle > 0 {
            units.extend(backlog.again_with_locks.iter().map(|(lease, _)| lease));
        }
        units.into_iter().map(|it| it.unit).collect()
    }

    pub fn apply(&mut self, request: Request) -> Answer {
        if self.changes.ending.is_some() {
            return Answer::Nothing;
        }
        let answer = match request {
            Request::Join(applicant) => self.join(applicant),
            Request::Report(caller, report) => self.as_caller(caller, |round, mut post| {
                let orders = round.take_report(caller.agent, &mut post, report);
                round.posts.insert(caller.agent, post);
                Answer::Orders(orders)
            }),
            Request::End(caller, end) => self.as_caller(caller, |round, post| {
                round.end_shift(caller.agent, post, end);
                Answer::Nothing
            }),
            Request::Expire { agent } => self.expire(agent),
            Request::Dismiss { agent } => self.dismiss(agent),
            Request::Stop(state, error) => {
                self.changes.ending = Some((state, error));
                Answer::Nothing
            }
        };
        let ending = self.changes.ending.take();
        self.changes.ending = ending.or_else(|| self.progress.conclusion());
        if let Some((state, error)) = self.changes.ending.clone() {
            let usage = self.progress.usage;
            self.tell(Event::Ended {
                state,
                error,
                usage,
                outputs_are_whole: !self.progress.lacks_outputs,
            });
        }
        answer
    }

    /// Hands the caller's shift to `act`, which must put it back unless it ends.
    fn as_caller(&mut self, caller: Caller, act: impl FnOnce(&mut Self, Post) -> Answer) -> Answer {
        match self.posts.get(&caller.agent).map(|it| &it.terms) {
            Some(terms) if terms.badge != caller.badge => Answer::Refused,
            Some(terms) if terms.number == caller.shift => {
                let post = self.posts.remove(&caller.agent).expect("it was just there");
                self.progress.crew.served_at_ms = self.now_ms;
                act(self, post)
            }
            _ => Answer::Nothing,
        }
    }

    fn tell(&mut self, event: Event) {
        self.changes.events.push(event);
    }

    /// What the attempts before this one have shown.
    fn take_inquiry(&mut self, lease: LeaseId) -> Inquiry {
        if lease.attempt == 1 {
            return Inquiry::default();
        }
        self.changes.inquiries.insert(lease.unit);
        let inquiry = self.inquiries.remove(&lease.unit);
        inquiry.expect("a unit's inquiry is stored until its verdict")
    }

    /// Closes a lease, and queues its unit for the next.
    fn requeue(&mut self, lease: LeaseId, inquiry: Inquiry) {
        self.inquiries.insert(lease.unit, inquiry);
        self.changes.inquiries.insert(lease.unit);
        self.close_lease(lease);
        let next = LeaseId {
            attempt: lease.attempt + 1,
            ..lease
        };
        let constraints = &self.roster.constraints;
        let locks = (constraints.has_locks()).then(|| constraints.ids(self.lease(next).locks()));
        match locks.filter(|it| !it.is_empty()) {
            Some(locks) => self.progress.backlog.again_with_locks.push((next, locks)),
            None => self.progress.backlog.again.push_back(next),
        }
    }

    fn close_lease(&mut self, lease: LeaseId) {
        self.progress.leased -= 1;
        self.progress.backlog.locks.release(lease.unit);
    }
}
