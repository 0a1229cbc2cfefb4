//! Gives shifts to the agents that wait at this replica.

use std::mem::take;
use std::sync::Mutex;

use furrow_protocol::{Digest, Shift};
use futures_util::future::join_all;
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;

use crate::desk::lock;
use crate::fleet::{self, Member};
use crate::round::{Answer, Applicant, Request};
use crate::{Coordinator, POLL, Result};

#[derive(Default)]
pub struct Lobby {
    visitors: Mutex<Vec<Visitor>>,
    changed: Notify,
}

pub struct Visitor {
    pub agent: Member,
    pub badge: Digest,
    pub warm_project: Option<String>,
    /// If it is dropped, the agent asks again.
    pub shift: oneshot::Sender<Shift>,
}

impl Lobby {
    pub fn enter(&self, visitor: Visitor) {
        lock(&self.visitors).push(visitor);
        self.wake();
    }

    /// Some job may have room for another agent.
    pub fn wake(&self) {
        self.changed.notify_one();
    }
}

impl Coordinator {
    pub(crate) async fn dispatch(&self) {
        loop {
            let _or_time_to_look = timeout(POLL, self.lobby.changed.notified()).await;
            // The supervisor logs a database that fails, and agents ask again.
            if self.place_visitors().await.is_err() {
                tokio::time::sleep(POLL).await;
            }
        }
    }

    async fn place_visitors(&self) -> Result<()> {
        let is_present = |visitor: &Visitor| !visitor.shift.is_closed();
        lock(&self.lobby.visitors).retain(is_present);
        if lock(&self.lobby.visitors).is_empty() {
            return Ok(());
        }
        let (mut demands, now_ms) = self.metrics.time("queue", self.store.demands()).await?;
        let mut visitors = take(&mut *lock(&self.lobby.visitors));
        visitors.retain(is_present);
        let agents = (visitors.iter()).map(|it| (&it.agent, it.warm_project.as_deref()));
        let placements = fleet::place(&mut demands, &Vec::from_iter(agents), now_ms);

        let mut visitors = Vec::from_iter(visitors.into_iter().map(Some));
        let joins = Vec::from_iter(placements.into_iter().filter_map(|placement| {
            let visitor = visitors[placement.agent].take()?;
            let applicant = Applicant {
                agent: visitor.agent.id,
                name: visitor.agent.name,
                badge: visitor.badge,
                slots: visitor.agent.slots,
                tenure: placement.tenure,
            };
            let answer = self.ask(placement.job, Request::Join(applicant));
            Some(async move {
                if let Ok(Answer::Shift(shift)) = answer.await {
                    // An agent that has stopped waiting finds the shift when it next asks.
                    let _ = visitor.shift.send(shift);
                }
            })
        }));
        lock(&self.lobby.visitors).extend(visitors.into_iter().flatten());
        // The next look must see these joins, but one slow job must not hold up the others for long.
        let _or_slow = timeout(POLL, tokio::spawn(join_all(joins))).await;
        Ok(())
    }
}
