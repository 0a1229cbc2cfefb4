//! What every replica does in the background. All of it is safe to do twice.

use std::collections::HashSet;
use std::time::Instant;

use furrow_protocol::JobState;

use crate::fleet::{self, Obstacle};
use crate::round::Request;
use crate::{Coordinator, POLL, Result, millis};

impl Coordinator {
    /// Hands out shifts, takes back those that expire, and shares the fleet. It never returns.
    pub async fn supervise(self) {
        let hints = self.store.listen(|job| {
            let _or_nobody_follows = self.news.send(job);
            self.lobby.wake();
        });
        tokio::join!(hints, self.dispatch(), self.watch());
    }

    async fn watch(&self) {
        let lease = self.settings.lease;
        // Agents cannot report while the coordinator or the database is away, so only silence since
        // both came back counts against them.
        let (mut present_since, mut last_look) = (Instant::now(), Instant::now());
        let mut has_failed = false;
        loop {
            tokio::time::sleep(POLL.min(lease / 10)).await;
            let is_present = || last_look.elapsed() < lease / 2;
            let looked = self.look(|| is_present() && present_since.elapsed() > lease);
            let looked = self.metrics.time("fleet", looked).await;
            if looked.is_err() || !is_present() {
                present_since = Instant::now();
            }
            match &looked {
                Err(error) if !has_failed => tracing::error!(%error, "cannot watch the fleet"),
                Ok(()) if has_failed => tracing::info!("the database is back"),
                _ => {}
            }
            (last_look, has_failed) = (Instant::now(), looked.is_err());
        }
    }

    async fn look(&self, may_judge: impl Fn() -> bool) -> Result<()> {
        let (demands, now_ms) = self.store.demands().await?;
        let fleet = self.fleet().await?;
        self.metrics.show(&demands, &fleet, now_ms);
        let queued = HashSet::<i64>::from_iter(demands.iter().map(|it| it.job));
        self.desks.retain(|job| queued.contains(&job));
        // What is not carried out is asked for again after the next look.
        let tell = |job, request| drop(self.ask(job, request));

        for agent in fleet.iter().filter(|_| may_judge()) {
            if let Some((job, terms)) = &agent.shift
                && let Some(lapse) = terms.lapse(agent.seen_at_ms, now_ms, self.settings.lease)
            {
                tracing::warn!(job, agent = agent.id, lapse, "shift expires");
                tell(*job, Request::Expire { agent: agent.id });
            }
        }
        for demand in demands.iter().filter(|it| it.workers == 0 && it.room > 0) {
            let limit = self.settings.unmatched_limit;
            let is_overdue = now_ms - demand.served_at_ms > millis(limit);
            if demand.shunned.is_empty() && !is_overdue {
                continue;
            }
            let (state, error) = match fleet::obstacle(demand, &fleet) {
                Obstacle::Failures(state, text) if state == JobState::Invalid || may_judge() => {
                    (state, text)
                }
                Obstacle::NoAgent(text) if is_overdue && may_judge() => {
                    let limit = humantime::format_duration(limit);
                    (JobState::Error, format!("it waited {limit} for {text}"))
                }
                _ => continue,
            };
            tell(demand.job, Request::Stop(state, Some(error)));
        }
        for (job, agent) in fleet::dismissals(demands, &fleet, now_ms) {
            tell(job, Request::Dismiss { agent });
        }
        Ok(())
    }
}
