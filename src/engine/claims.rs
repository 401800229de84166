//! Who may use a page or a pack now: whoever asked first.
//!
//! Nobody asks for a page while holding a pack, so no two claims can wait for each other.

use tokio::sync::watch;

use super::page::pages::PageKey;
use crate::plan::id::PlanId;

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

impl Claims {
    pub fn ask(&self, plan: &PlanId, resources: Vec<Resource>) -> Claim {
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
    pub fn behind(&self) -> Option<PlanId> {
        self.line.borrow().ahead_of(self.ticket).cloned()
    }

    /// Resolves once it no longer waits for this plan.
    pub async fn past(&self, plan: &PlanId) {
        self.line.subscribe().wait_for(|line| line.ahead_of(self.ticket) != Some(plan)).await.ok();
    }

    pub async fn granted(self) -> Self {
        while let Some(plan) = self.behind() {
            self.past(&plan).await;
        }
        self
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.line.send_modify(|line| line.entries.retain(|entry| entry.ticket != self.ticket));
    }
}
