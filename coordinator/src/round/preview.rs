//! Plays a job through in simulated time, with the rules that a real one follows.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use furrow_protocol::{Digest, Job, LeaseId, Submission, Survey};

use super::{Applicant, Changes, Post, Round};
use crate::layout::Layout;
use crate::plan::{History, Plan};
use crate::progress::Progress;
use crate::roster::Roster;
use crate::{Result, millis};

#[derive(Default)]
struct Worker {
    free_at: Duration,
    held: Vec<LeaseId>,
    /// Suites and classes, by index.
    ran: Vec<(usize, usize)>,
}

/// For each of the job's workers on one host, the suites and classes that it would run, by index.
/// Every class passes in the time expected, and a suite's survey comes as its first classes begin.
pub fn preview(
    job: &Job,
    history: &History,
    surveys: &[Survey],
) -> Result<Vec<Vec<(usize, usize)>>> {
    let slots = job.workers.max(1);
    let plan = Plan::new(job, slots, history);
    let mut submission = Submission {
        job: job.clone(),
        ..Submission::default()
    };
    submission.job.workers = slots;
    let roster = Roster::new(0, None, submission, plan)?;
    let mut round = Round {
        roster: &roster,
        now_ms: 0,
        lease_time: Duration::ZERO,
        progress: Progress::new(&roster, 0),
        posts: HashMap::new(),
        eligible: HashSet::from([0]),
        inquiries: HashMap::new(),
        changes: Changes::default(),
    };
    round.join(Applicant {
        agent: 0,
        name: String::new(),
        badge: Digest::of(&[]),
        slots,
        tenure: Duration::ZERO,
    });
    let mut workers = Vec::from_iter((0..slots).map(|_| Worker::default()));
    if let Some(post) = round.posts.remove(&0) {
        let is_sound = |it: &&Survey| {
            let suite = job.suites.get(it.suite);
            suite.is_some_and(|suite| it.validate(suite.classes.len()).is_ok())
        };
        let surveys = surveys.iter().filter(is_sound).map(|it| (it.suite, it));
        round.play(post, &mut workers, &surveys.collect());
    }
    Ok(workers.into_iter().map(|it| it.ran).collect())
}

impl Round<'_> {
    fn play(&mut self, mut post: Post, workers: &mut [Worker], surveys: &HashMap<usize, &Survey>) {
        let (roster, mut now) = (self.roster, Duration::ZERO);
        let numbers = post.terms.fork_numbers.clone();
        loop {
            let mut leases = Vec::new();
            for (worker, &number) in workers.iter_mut().zip(&numbers) {
                if !worker.held.is_empty() {
                    continue;
                }
                let batch = self.grant(&mut post, number, worker.ran.last().map(|it| it.0));
                worker.held.extend(batch.iter().map(|it| it.id));
                worker.free_at = now;
                for unit in (batch.iter()).flat_map(|it| roster.constraints.members(it.id.unit)) {
                    let (place, unit) = (roster.plan.order[unit as usize], roster.unit(unit));
                    let guess = surveys
                        .get(&place.suite)
                        .map(|it| it.classes[place.class].cost_ms);
                    let guess =
                        guess.map_or(unit.estimate(), |ms| Duration::from_millis(ms.into()));
                    worker.free_at += unit.past.duration.unwrap_or(guess);
                    worker.ran.push((place.suite, place.class));
                }
                leases.extend(batch);
            }
            while let Some(order) = self.order_survey(post.terms.number, &leases) {
                if let Some(&survey) = surveys.get(&order.suite) {
                    self.take_survey(survey.clone());
                }
            }
            while let Some(suite) = self.next_to_partition() {
                let draft = self.draft(suite, std::slice::from_ref(&post.terms));
                let layout = Layout::new(surveys[&suite], &draft.pieces, &draft.heads);
                self.adopt(suite, layout, draft.owners);
            }
            let busy = workers.iter_mut().filter(|it| !it.held.is_empty());
            let Some(first) = busy.min_by_key(|it| it.free_at) else {
                return;
            };
            (now, self.now_ms) = (first.free_at, millis(first.free_at));
            post.held.retain(|it| !first.held.contains(&it.id()));
            first.held.drain(..).for_each(|it| self.close_lease(it));
        }
    }
}
