//! The pages that are open, or lately were, and which of them the person turned to last.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::frames::{Elsewhere, Held, Preferences, Request, ToPage};
use super::link::{Call, Link, Outbox};
use super::snapshot::Published;
use crate::plan::error::{ErrorKind, Result};
use crate::plan::id::{PageId, Workflow, WorkflowHandle};
use crate::plan::token::{Digest, Token};

pub const MOST_PAGES: usize = 8;
const LONGEST_ID: usize = 128;
const MOST_WORKFLOWS: usize = 100;

/// A page for good. The id is public; only the tab that made it has the secret behind `owner`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageKey {
    pub id: PageId,
    owner: Digest,
}

pub struct Page {
    pub key: PageKey,
    pub link: Option<Link>,
    /// What it shows. Absent until it says hello on its present link.
    pub workflow: Option<Workflow>,
    pub preferences: Preferences,
    pub snapshot: Option<Published>,
    /// The workflow that an agent last read or planned on here.
    pub looked_at: Option<Workflow>,
    /// What is left of the plans on the workflow that it shows, as it last said.
    pub stock: Vec<Held>,
    /// The plans that wait in other tabs, as it was last told.
    pub elsewhere: Vec<Elsewhere>,
    /// Whether it wants run and log events.
    pub follows: bool,
    /// Counts its connections, so that a plan notices one that was lost and made again.
    pub connection: u64,
    /// When it was focused last, then when it came. Among pages never focused, the newest wins.
    rank: (u64, u64),
    seen: IndexMap<WorkflowHandle, Workflow>,
}

#[derive(Serialize)]
pub struct PageSummary {
    pub page_id: PageId,
    pub page_label: String,
    pub workflow_name: Option<String>,
    pub connected: bool,
}

#[derive(Default)]
pub struct Pages {
    all: Vec<Page>,
    clock: u64,
}

impl Pages {
    pub fn register(
        &mut self,
        id: PageId,
        secret: Option<Token>,
        outbox: Outbox,
    ) -> Result<PageKey> {
        if !(1..=LONGEST_ID).contains(&id.as_str().len()) {
            let cause = format!("A page id has 1 to {LONGEST_ID} characters. Make a new one.");
            return Err(ErrorKind::InvalidRequest.because(cause));
        }
        let key = PageKey { owner: secret.unwrap_or_else(Token::random).seal(&id), id };
        self.clock += 1;
        match self.all.iter_mut().find(|page| page.key.id == key.id) {
            Some(page) if page.link.is_some() || page.key != key => {
                let cause = "Another tab holds this page id. Register with a new one.";
                return Err(ErrorKind::PageIdTaken.because(cause));
            }
            Some(page) => {
                page.link = Some(Link::new(outbox));
                page.connection = self.clock;
            }
            None => {
                self.make_room();
                self.all.push(Page::new(key.clone(), outbox, self.clock));
            }
        }
        Ok(key)
    }

    fn make_room(&mut self) {
        if self.all.len() < MOST_PAGES {
            return;
        }
        let worth = |index: &usize| (self.all[*index].link.is_some(), self.all[*index].rank);
        if let Some(least) = (0..self.all.len()).min_by_key(worth) {
            let cause =
                format!("Duddy keeps {MOST_PAGES} tabs. Click in this one to use it again.");
            self.all.remove(least).send(&ToPage::error(&ErrorKind::Evicted.because(cause), None));
        }
    }

    pub fn activate(&mut self, key: &PageKey) {
        self.clock += 1;
        let now = self.clock;
        if let Some(page) = self.get_mut(key) {
            page.rank.0 = now;
        }
    }

    pub fn get(&self, key: &PageKey) -> Option<&Page> {
        self.all.iter().find(|page| page.key == *key)
    }

    pub fn get_mut(&mut self, key: &PageKey) -> Option<&mut Page> {
        self.all.iter_mut().find(|page| page.key == *key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Page> {
        self.all.iter()
    }

    /// The page focused last among those that pass `test`.
    pub fn latest(&self, test: impl Fn(&Page) -> bool) -> Option<&Page> {
        self.all.iter().filter(|page| test(page)).max_by_key(|page| page.rank)
    }

    pub fn active(&self) -> Option<&Page> {
        self.latest(|page| page.link.is_some())
    }

    /// Whether any open page has "ask first" on, if one is open.
    pub fn ask_first(&self) -> Option<bool> {
        let open = self.all.iter().filter(|page| page.is_ready());
        open.map(|page| page.preferences.ask_first).max()
    }

    pub fn is_ready(&self, key: &PageKey) -> bool {
        self.get(key).is_some_and(Page::is_ready)
    }

    pub fn send(&self, key: Option<&PageKey>, frame: &impl Serialize) {
        if let Some(page) = key.and_then(|key| self.get(key)) {
            page.send(frame);
        }
    }

    pub fn call(&mut self, key: &PageKey, request: Request<'_>) -> Call {
        let link = self.get_mut(key).and_then(|page| page.link.as_mut());
        link.map_or_else(Call::unanswerable, |link| link.call(request))
    }

    /// The page focused last comes first.
    pub fn summaries(&self) -> Vec<PageSummary> {
        let mut pages: Vec<_> = self.all.iter().collect();
        pages.sort_by_key(|page| Reverse(page.rank));
        pages.into_iter().map(Page::summary).collect()
    }
}

impl Page {
    fn new(key: PageKey, outbox: Outbox, now: u64) -> Self {
        Self {
            key,
            link: Some(Link::new(outbox)),
            workflow: None,
            preferences: Preferences::default(),
            snapshot: None,
            looked_at: None,
            stock: Vec::new(),
            elsewhere: Vec::new(),
            follows: false,
            connection: now,
            rank: (0, now),
            seen: IndexMap::new(),
        }
    }

    /// Whether it can show and apply plans.
    pub fn is_ready(&self) -> bool {
        self.workflow.is_some()
    }

    pub fn shows(&self, handle: &WorkflowHandle) -> bool {
        self.workflow.as_ref().is_some_and(|shown| shown.handle == *handle)
    }

    pub fn show(&mut self, workflow: Workflow) {
        if !self.shows(&workflow.handle) {
            self.stock.clear();
        }
        self.seen.shift_remove(&workflow.handle);
        if self.seen.len() == MOST_WORKFLOWS {
            self.seen.shift_remove_index(0);
        }
        self.seen.insert(workflow.handle.clone(), workflow.clone());
        self.workflow = Some(workflow);
    }

    /// A workflow that it has shown, by its latest name.
    pub fn has_shown(&self, handle: &WorkflowHandle) -> Option<&Workflow> {
        self.seen.get(handle)
    }

    pub fn disconnect(&mut self) {
        (self.link, self.workflow, self.follows) = (None, None, false);
        self.elsewhere.clear();
    }

    pub fn send(&self, frame: &impl Serialize) {
        if let Some(link) = &self.link {
            link.outbox.send(frame);
        }
    }

    pub fn summary(&self) -> PageSummary {
        let shown = self.seen.last().map(|(_, workflow)| workflow.name.as_str());
        let published = || self.snapshot.as_ref()?.snapshot.workflow_title();
        PageSummary {
            page_id: self.key.id.clone(),
            page_label: self.key.id.label(),
            workflow_name: shown.or_else(published).map(str::to_owned),
            connected: self.link.is_some(),
        }
    }
}
