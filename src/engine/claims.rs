//! Who may use a page or a pack now: whoever asked first.
//!
//! Nobody asks for a page while holding a pack, so no two claims can wait for each other.

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Engine;
use super::page::pages::PageKey;
use super::record::Plan;
use crate::plan::id::PlanId;
use crate::plan::review::Waiting;

#[derive(PartialEq, Eq)]
pub enum Resource {
    /// The page's turn.
    Page(PageKey),
    /// As [`pack_of`](crate::plan::change::pack_of) spells it.
    Pack(String),
    AllPacks,
}

#[derive(Default)]
pub struct Claims(watch::Sender<Line>);

#[derive(Default)]
struct Line {
    last_ticket: u64,
    entries: Vec<Entry>,
}

struct Entry {
    ticket: u64,
    plan: PlanId,
    resources: Vec<Resource>,
}

/// A place in the line, and in time the resources themselves. Dropping it gives up either.
pub struct Claim {
    line: watch::Sender<Line>,
    ticket: u64,
}

impl Resource {
    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::AllPacks, Self::Pack(_)) | (Self::Pack(_), Self::AllPacks) => true,
            _ => self == other,
        }
    }
}

impl Engine {
    /// Meanwhile the plan says which other it waits for. `None` if it is stopped first.
    pub(super) async fn claim(
        &self,
        id: &PlanId,
        resources: Vec<Resource>,
        cancellation: &CancellationToken,
    ) -> Option<Claim> {
        let claim = self.claims.ask(id, resources);
        let report = |other: Option<&PlanId>| {
            self.shared.edit(|state| {
                let name = other.and_then(|other| state.plan(other).ok()).map(Plan::name);
                let waiting = other.map(|_| Waiting::Turn);
                state
                    .amend(id, |it| (it.control.waiting, it.control.waiting_for) = (waiting, name));
            });
        };
        let mut ahead = claim.behind();
        while let Some(other) = ahead {
            report(Some(&other));
            cancellation.run_until_cancelled(claim.past(&other)).await?;
            ahead = claim.behind();
            if ahead.is_none() {
                report(None);
            }
        }
        Some(claim)
    }
}

impl Claims {
    fn ask(&self, plan: &PlanId, resources: Vec<Resource>) -> Claim {
        let mut ticket = 0;
        self.0.send_modify(|line| {
            line.last_ticket += 1;
            ticket = line.last_ticket;
            line.entries.push(Entry { ticket, plan: plan.clone(), resources });
        });
        Claim { line: self.0.clone(), ticket }
    }
}

impl Line {
    fn ahead_of(&self, ticket: u64) -> Option<&PlanId> {
        let place = self.entries.iter().position(|entry| entry.ticket == ticket)?;
        let wanted = &self.entries[place].resources;
        let is_wanted = |resource: &Resource| wanted.iter().any(|it| it.overlaps(resource));
        let first = self.entries[..place].iter().find(|it| it.resources.iter().any(is_wanted));
        first.map(|entry| &entry.plan)
    }
}

impl Claim {
    /// The plan that it waits for. `None` once it is granted.
    fn behind(&self) -> Option<PlanId> {
        self.line.borrow().ahead_of(self.ticket).cloned()
    }

    /// Resolves once it no longer waits for this plan.
    async fn past(&self, plan: &PlanId) {
        self.line.subscribe().wait_for(|line| line.ahead_of(self.ticket) != Some(plan)).await.ok();
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.line.send_modify(|line| line.entries.retain(|entry| entry.ticket != self.ticket));
    }
}
