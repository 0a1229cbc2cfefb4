//! Opens and closes shifts, and takes their reports.

use std::collections::BTreeMap;
use std::time::Duration;

use furrow_protocol::{
    Course, Event, HEARTBEATS_PER_LEASE, Orders, Report, Shift, ShiftEnd, Trouble,
};

use super::{Answer, Applicant, Held, Post, Round, Terms};
use crate::millis;

/// What a shift gets, beyond its classes' time limits, to fetch files, start JVMs and send outputs.
pub(super) const BASE_PATIENCE: Duration = Duration::from_secs(30 * 60);
const MAX_TEXT_BYTES: usize = 4096;
/// For a whole job.
const MAX_NOTICES: usize = 1000;

impl Terms {
    pub fn shift(&self, job: i64, lease_time: Duration) -> Shift {
        Shift {
            job,
            number: self.number,
            fork_numbers: self.fork_numbers.clone(),
            heartbeat: lease_time / HEARTBEATS_PER_LEASE,
        }
    }

    /// Why the shift must end, if it must.
    pub fn lapse(
        &self,
        seen_at_ms: i64,
        now_ms: i64,
        lease_time: Duration,
    ) -> Option<&'static str> {
        if now_ms - seen_at_ms > millis(lease_time) {
            Some("stopped answering")
        } else if now_ms - self.progress_at_ms > self.patience_ms {
            Some("made no progress, long past the time limit")
        } else {
            None
        }
    }
}

impl Round<'_> {
    pub(super) fn join(&mut self, applicant: Applicant) -> Answer {
        let workers = applicant.slots.min(self.progress.room(self.roster));
        if workers == 0 || !self.eligible.remove(&applicant.agent) {
            return Answer::Nothing;
        }
        let (crew, now_ms) = (&mut self.progress.crew, self.now_ms);
        crew.last_shift += 1;
        crew.staying += workers;
        crew.served_at_ms = now_ms;
        let terms = Terms {
            number: crew.last_shift,
            agent_name: applicant.name,
            badge: applicant.badge,
            fork_numbers: (0..workers).map(|_| crew.take_fork_number()).collect(),
            working_since_ms: None,
            tenure_ms: millis(applicant.tenure),
            leaving_since_ms: None,
            progress_at_ms: now_ms,
            patience_ms: millis(BASE_PATIENCE),
            trails: BTreeMap::new(),
        };
        let shift = terms.shift(self.roster.id, self.lease_time);
        let post = Post {
            terms,
            seen_at_ms: now_ms,
            held: Vec::new(),
            is_new: true,
        };
        self.posts.insert(applicant.agent, post);
        Answer::Shift(shift)
    }

    /// Only a lease that the shift holds counts, which fences off late and repeated reports.
    pub(super) fn take_report(&mut self, agent: i64, post: &mut Post, report: Report) -> Orders {
        post.seen_at_ms = self.now_ms;
        for Held(unit, attempt, has_begun) in &mut post.held {
            let is_named = |it: &_| *it == Held(*unit, *attempt, false).id();
            if !*has_begun && report.started.iter().any(is_named) {
                *has_begun = true;
                post.terms.progress_at_ms = self.now_ms;
                let unit = self.roster.unit(*unit);
                let (suite, class) = (unit.suite_index, unit.class.name.clone());
                self.tell(Event::Started { suite, class });
            }
        }
        for completion in report.finished {
            if let Some(place) = post.held.iter().position(|it| it.id() == completion.lease) {
                post.held.remove(place);
                post.terms.progress_at_ms = self.now_ms;
                self.progress.troubles.forgive(agent);
                self.settle(agent, completion);
            }
        }
        for text in report.notices {
            post.terms.progress_at_ms = self.now_ms;
            if self.progress.notices < MAX_NOTICES {
                self.progress.notices += 1;
                let text = self.shown(text);
                self.tell(Event::Notice { text });
            }
        }
        if let Some(survey) = report.survey {
            self.take_survey(survey);
        }

        let is_unknown = |held: &Held| !report.holding.contains(&held.id());
        if report.is_leaving {
            self.mark_leaving(&mut post.terms);
            for held in Vec::from_iter(post.held.extract_if(.., |it| is_unknown(it))) {
                self.release(held);
            }
        }
        let mut leases = Vec::new();
        if post.terms.leaving_since_ms.is_none() {
            // The reply that carried these was lost.
            let unknown = post.held.iter().filter(|it| is_unknown(it));
            leases.extend(unknown.map(|it| self.lease(it.id())));
            if !leases.is_empty() {
                self.forget_survey_orders(post.terms.number);
            }
            let idle = report.idle.iter().take(post.terms.fork_numbers.len());
            for (place, &warm_suite) in idle.enumerate().skip(leases.len()) {
                let numbers = &post.terms.fork_numbers;
                let named = report.idle_workers.get(place);
                let worker = *(named.filter(|it| numbers.contains(it))).unwrap_or(&numbers[place]);
                leases.extend(self.grant(post, worker, warm_suite));
            }
        }
        // An agent's heartbeats, which name no idle worker, do not pass their answers on.
        let survey =
            (!report.idle.is_empty()).then(|| self.order_survey(post.terms.number, &leases));
        let is_idle = post.held.iter().all(|&it| self.waits_in_vain(it));
        if is_idle && self.progress.backlog.ready(self.roster) == 0 {
            self.mark_leaving(&mut post.terms);
        }
        let course = match post.terms.leaving_since_ms {
            Some(_) => Course::Leave,
            None => Course::Continue,
        };
        Orders {
            leases,
            course,
            survey: survey.flatten(),
        }
    }

    pub(super) fn end_shift(&mut self, agent: i64, post: Post, end: ShiftEnd) {
        let usage = &mut self.progress.usage;
        usage.jvms_used = usage.jvms_used.saturating_add(end.usage.jvms_used);
        usage.peak_rss_bytes = usage.peak_rss_bytes.max(end.usage.peak_rss_bytes);
        usage.median_pause = usage.median_pause.max(end.usage.median_pause);
        for output in end.outputs {
            self.changes.outputs.push(output.clone());
            self.tell(Event::Output(output));
        }
        if end.omitted_outputs > 0 {
            self.progress.lacks_outputs = true;
            let (agent, count) = (&post.terms.agent_name, end.omitted_outputs);
            let text = format!(
                "agent {agent} did not send back {count} of the files that tests wrote: they are too large or too many"
            );
            self.tell(Event::Notice { text });
        }
        let mut mishap = None;
        match end.trouble {
            Some(Trouble::Job(why)) => {
                let why = self.shown(why);
                self.changes.ending = self.progress.troubles.refusal(agent, why);
                let name = &post.terms.agent_name;
                let text = format!("agent {name} cannot run this job, and gets no more of it");
                self.tell(Event::Notice { text });
            }
            Some(Trouble::Host(why)) => mishap = Some(format!("failed: {}", self.shown(why))),
            None => {}
        }
        self.changes.returned.push(agent);
        self.close(agent, post, mishap);
    }

    pub(super) fn expire(&mut self, agent: i64) -> Answer {
        let lapse = |it: &Post| it.terms.lapse(it.seen_at_ms, self.now_ms, self.lease_time);
        if let Some(lapse) = self.posts.get(&agent).and_then(lapse)
            && let Some(post) = self.posts.remove(&agent)
        {
            self.changes.expired_leases += post.held.len() as u64;
            // Its JVMs may still run. An agent that hears nothing ends them before this is over.
            let until_ms = self.now_ms + millis(self.lease_time);
            for held in &post.held {
                self.progress.backlog.locks.bar(held.id().unit, until_ms);
            }
            self.close(agent, post, Some(lapse.to_owned()));
        }
        Answer::Nothing
    }

    pub(super) fn dismiss(&mut self, agent: i64) -> Answer {
        if let Some(mut post) = self.posts.remove(&agent) {
            self.mark_leaving(&mut post.terms);
            self.posts.insert(agent, post);
        }
        Answer::Nothing
    }

    /// What an agent said, as it may be stored.
    fn shown(&self, text: String) -> String {
        let mut text = self.roster.secrets.hidden(text);
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        text
    }

    fn mark_leaving(&mut self, terms: &mut Terms) {
        if terms.leaving_since_ms.is_none() {
            terms.leaving_since_ms = Some(self.now_ms);
            self.progress.crew.staying -= terms.fork_numbers.len();
            self.progress.backlog.disown(&terms.fork_numbers);
        }
    }

    fn close(&mut self, agent: i64, mut post: Post, mishap: Option<String>) {
        self.mark_leaving(&mut post.terms);
        let crew = &mut self.progress.crew;
        crew.free_fork_numbers(&post.terms.fork_numbers);
        self.changes.closed.push(agent);
        // After a mishap nobody else is asked, in case the survey was its cause.
        let Some(mishap) = mishap else {
            self.forget_survey_orders(post.terms.number);
            post.held.into_iter().for_each(|held| self.release(held));
            return;
        };
        let reason = format!("agent {} {mishap}", post.terms.agent_name);
        let (troubles, apart_ms) = (&mut self.progress.troubles, millis(self.lease_time));
        let ending = troubles.mishap(agent, &reason, self.now_ms, apart_ms);
        self.changes.ending = ending.filter(|_| crew.workers() == 0);
        let mut text = reason.clone();
        if post.terms.working_since_ms.is_some() {
            self.progress.lacks_outputs = true;
            text += ". Its unfinished classes run again. Files that its tests wrote, such as coverage data, are missing.";
        }
        self.tell(Event::Notice { text });
        // A class that had not begun is not to blame, unless none is known to have.
        let any_has_begun = post.held.iter().any(|it| it.has_begun());
        for held in post.held {
            match held.has_begun() || !any_has_begun {
                true => self.abandon(agent, held.id(), &reason),
                false => self.release(held),
            }
        }
    }

    /// Whether its class has yet to get its locks, and fail-fast now keeps it from starting.
    fn waits_in_vain(&self, held: Held) -> bool {
        let Held(unit, attempt, has_begun) = held;
        let has_stopped = self.roster.job().fail_fast && self.progress.classes.failed > 0;
        let needs_locks = !self.roster.constraints.locks_of(unit).is_empty();
        has_stopped && needs_locks && attempt == 1 && !has_begun
    }

    /// Takes a lease back, at no cost to its unit.
    fn release(&mut self, held: Held) {
        if self.waits_in_vain(held) {
            return self.close_lease(held.id());
        }
        let inquiry = self.take_inquiry(held.id());
        self.requeue(held.id(), inquiry);
    }
}
