//! What agents call, and what people ask about them.

use std::time::Duration;

use furrow_protocol::{
    AgentState, AgentStatus, Briefing, Digest, Hello, Job, MAX_OUTPUTS, MAX_WORKERS, Orders,
    PROTOCOL_VERSION, Page, Report, Shift, ShiftEnd, ShiftRequest, Submission, Suite, Trouble,
    Welcome, check_path,
};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::dispatch::Visitor;
use crate::fleet::Member;
use crate::intake::{MAX_LABELS, MAX_NAME_BYTES, check_count, check_text};
use crate::round::{Answer, Caller, Request, Terms};
use crate::{Coordinator, Error, Paging, Result, millis, rfc3339};

/// How long a request for a shift waits for work.
const LONG_POLL: Duration = Duration::from_secs(5);
/// How long a lost agent stays in the list.
const LOST_AGENTS_SHOWN: Duration = Duration::from_secs(3600);
const MAX_LEASES: usize = 100_000;

/// Proves which agent calls.
pub struct Badge {
    pub agent: i64,
    /// The id of the token that it registered with.
    pub token: i64,
    pub key: String,
}

impl Badge {
    fn digest(&self) -> Digest {
        Digest::of(format!("{}:{}", self.token, self.key).as_bytes())
    }

    fn on_shift(&self, shift: u32) -> Caller {
        let (agent, badge) = (self.agent, self.digest());
        Caller {
            agent,
            badge,
            shift,
        }
    }
}

impl Coordinator {
    pub async fn register(&self, token: i64, hello: Hello) -> Result<Welcome> {
        if hello.protocol != PROTOCOL_VERSION {
            let agent = hello.protocol;
            return Err(Error::Protocol { agent });
        }
        check_text("an agent's name", &hello.name, MAX_NAME_BYTES)?;
        check_count("slots", hello.slots as usize, 1..=MAX_WORKERS)?;
        check_count("JDKs", hello.jdks.len(), 1..=MAX_LABELS)?;
        check_count("labels", hello.labels.len(), 0..=MAX_LABELS)?;
        for label in &hello.labels {
            check_text("a label", label, MAX_NAME_BYTES)?;
        }
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| Error::Busy(error.to_string()))?;
        let mut badge = Badge {
            agent: 0,
            token,
            key: hex::encode(key),
        };
        badge.agent = self.store.add_agent(&hello, badge.digest()).await?;
        tracing::info!(agent = badge.agent, name = hello.name, "agent registered");
        let (id, key) = (badge.agent, badge.key);
        Ok(Welcome { id, key })
    }

    pub async fn deregister(&self, badge: &Badge) -> Result<()> {
        let agent = self.store.greet(badge.agent, badge.digest()).await?;
        if let Some((job, terms)) = agent.shift {
            // A shift that it was given as it left holds nothing, and has lost nothing.
            let end = ShiftEnd {
                trouble: terms
                    .working_since_ms
                    .is_some()
                    .then(|| Trouble::Host("it left the farm".to_owned())),
                ..ShiftEnd::default()
            };
            self.end_shift(badge, job, terms.number, end).await?;
        }
        self.store.mark_left(badge.agent).await
    }

    /// Waits some seconds for work. An agent with an open shift gets that again.
    pub async fn next_shift(&self, badge: &Badge, request: ShiftRequest) -> Result<Option<Shift>> {
        let greeted = self.store.greet(badge.agent, badge.digest());
        let agent = self.metrics.time("agent", greeted).await?;
        if let Some((job, terms)) = &agent.shift {
            return Ok(Some(terms.shift(*job, self.settings.lease)));
        }
        let (sender, shift) = oneshot::channel();
        self.lobby.enter(Visitor {
            agent,
            badge: badge.digest(),
            warm_project: request.warm_project,
            shift: sender,
        });
        Ok(timeout(LONG_POLL, shift).await.ok().and_then(Result::ok))
    }

    pub async fn report(
        &self,
        badge: &Badge,
        job: i64,
        shift: u32,
        report: Report,
    ) -> Result<Orders> {
        let leases = report.started.len() + report.finished.len() + report.holding.len();
        check_count("leases", leases, 0..=MAX_LEASES)?;
        check_count("idle workers", report.idle.len(), 0..=MAX_WORKERS)?;
        let request = Request::Report(badge.on_shift(shift), report);
        Ok(self.ask_as_agent(job, request).await?.into_orders())
    }

    pub async fn end_shift(
        &self,
        badge: &Badge,
        job: i64,
        shift: u32,
        end: ShiftEnd,
    ) -> Result<()> {
        check_count("outputs", end.outputs.len(), 0..=MAX_OUTPUTS)?;
        for output in &end.outputs {
            check_path(&output.path).map_err(|bad| Error::Invalid(bad.to_string()))?;
        }
        let request = Request::End(badge.on_shift(shift), end);
        self.ask_as_agent(job, request).await.map(drop)
    }

    /// Fails unless the agent is on that job now.
    pub async fn check_shift(&self, badge: &Badge, job: i64) -> Result<()> {
        let is_own = |terms: &Terms| terms.badge == badge.digest();
        let terms = self.store.terms(badge.agent, job).await?.filter(is_own);
        terms.map(drop).ok_or(Error::NotFound("shift"))
    }

    pub async fn briefing(&self, badge: &Badge, job: i64) -> Result<Briefing> {
        self.check_shift(badge, job).await?;
        let roster = self.roster(job).await?.ok_or(Error::NotFound("shift"))?;
        let (whole, job) = (&roster.submission, roster.job());
        let without_classes = |suite: &Suite| Suite {
            module: suite.module.clone(),
            execution: suite.execution.clone(),
            launch: suite.launch.clone(),
            framework: suite.framework.clone(),
            classes: Vec::new(),
            reports_dir: None,
            report_suffix: None,
            ..*suite
        };
        let job_without_classes = Job {
            project: job.project.clone(),
            suites: job.suites.iter().map(without_classes).collect(),
            ..*job
        };
        Ok(Briefing {
            submission: Submission {
                job: job_without_classes,
                listings: whole.listings.clone(),
                outputs: whole.outputs.clone(),
                requires: whole.requires.clone(),
                label: whole.label.clone(),
                priority: whole.priority,
                needs_protocol: None,
            },
            suite_sizes: job.suites.iter().map(|it| it.classes.len()).collect(),
            submitter: roster.submitter.ok_or(Error::NotFound("shift"))?,
        })
    }

    /// Oldest first.
    pub async fn agents(&self, paging: Paging) -> Result<Page<AgentStatus>> {
        let [after] = paging.position([0])?;
        let later = self.fleet().await?.into_iter().filter(|it| it.id > after);
        let status = |agent: Member| {
            let status = AgentStatus {
                id: agent.id,
                state: state_of(&agent),
                name: agent.name,
                slots: agent.slots as u32,
                jdks: agent.abilities.jdks,
                labels: agent.abilities.labels,
                job: agent.shift.map(|(job, _)| job),
                seen_at: rfc3339(agent.seen_at_ms),
            };
            ([agent.id], status)
        };
        Ok(paging.page(later.map(status)))
    }

    /// A drained agent ends the classes that it runs, and then gets no work.
    pub async fn set_draining(&self, agent: i64, is_drained: bool) -> Result<()> {
        if let Some(job) = self.store.set_drained(agent, is_drained).await?
            && is_drained
        {
            self.ask(job, Request::Dismiss { agent }).await?;
        }
        Ok(())
    }

    pub(crate) async fn fleet(&self) -> Result<Vec<Member>> {
        let lost_after_ms = millis(LONG_POLL + self.settings.lease);
        (self.store.fleet(lost_after_ms, millis(LOST_AGENTS_SHOWN))).await
    }

    async fn ask_as_agent(&self, job: i64, request: Request) -> Result<Answer> {
        // A local run's shift has no badge worth the name, and an id below zero.
        if request.agent() < Some(0) {
            return Err(Error::NotFound("agent"));
        }
        match self.ask(job, request).await? {
            Answer::Refused => Err(Error::NotFound("agent")),
            answer => Ok(answer),
        }
    }
}

pub fn state_of(agent: &Member) -> AgentState {
    match (agent.shift.is_some(), agent.is_drained) {
        _ if agent.is_lost => AgentState::Lost,
        (true, true) => AgentState::Draining,
        (true, false) => AgentState::Busy,
        (false, true) => AgentState::Drained,
        (false, false) => AgentState::Idle,
    }
}
