//! The plans on disk, and what else must last. Keeping a thing only queues it, so it may be done
//! under the state's lock; [`History::flush`] does the writing.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use super::disk::{Disk, Stored, Trouble};
use super::format::{self, Body, Head, Unseen, key};
use crate::engine::record::{Details, Plan, Refs};
use crate::engine::remainder::Written;
use crate::engine::results::StepResult;
use crate::packs::{Earlier, FileUndo};
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::proposal::MOST_STEPS;
use crate::plan::review::Completeness;

pub const MOST_PLANS: usize = 1000;

/// Oldest first.
pub type Plans = IndexMap<PlanId, Plan>;

pub struct History {
    pub(super) disk: Arc<Disk>,
    /// Absent if it is kept in memory.
    pub(super) path: Option<PathBuf>,
    /// Whether the file's unused parts may still hold what a plan never wrote.
    pub(super) has_residue: AtomicBool,
    pub(super) runtime: Handle,
    /// By each file's whole path.
    unseen: BTreeMap<String, Unseen>,
    asks_first: bool,
    /// Why earlier plans are missing, or new ones will not last.
    pub(super) notice: Option<String>,
}

impl History {
    pub(super) fn read(disk: Disk) -> Stored<(Self, Plans)> {
        disk.measure()?;
        let mut plans = Plans::new();
        for (id, head) in disk.scan::<Head>(key::HEADS)? {
            plans.insert(PlanId::new(&id), head.into_plan(PlanId::new(id)));
        }
        plans.sort_by(|_, a, _, b| a.proposed_at.cmp(&b.proposed_at));
        for (key, format::Written { serial, paths }) in disk.scan(key::WRITTEN)? {
            let (id, step) = key.split_once('/').ok_or("a key is damaged")?;
            if let Some(plan) = plans.get_mut(&PlanId::new(id)) {
                plan.remainder.files.insert(step.parse()?, Written { serial, paths });
            }
        }
        let history = Self {
            unseen: disk.scan(key::UNSEEN)?.into_iter().collect(),
            asks_first: disk.get(key::ASK_FIRST)?.unwrap_or_default(),
            disk: Arc::new(disk),
            runtime: Handle::current(),
            path: None,
            has_residue: AtomicBool::default(),
            notice: None,
        };
        Ok((history, plans))
    }

    pub fn notice(&self) -> Option<String> {
        self.disk.trouble().map(|cause| trouble(cause.into()).message).or(self.notice.clone())
    }

    /// Starts to write all that was kept. The future, if it is awaited, says whether it would now
    /// survive a crash. What could not be written goes with the next flush.
    pub fn flush(&self) -> impl Future<Output = Result<()>> + use<> {
        let disk = self.disk.clone();
        let writing = self.runtime.spawn_blocking(move || {
            let is_news = disk.trouble().is_none();
            let written = disk.commit().map_err(trouble);
            if let Some(error) = written.as_ref().err().filter(|_| is_news) {
                tracing::warn!("{error}");
            }
            written
        });
        async { writing.await.unwrap_or_else(|cause| Err(trouble(cause.into()))) }
    }

    /// Gives the details back, as [`Self::details`] would read them.
    pub fn add(&self, plan: &Plan, details: Details, actions: &impl Serialize) -> Details {
        let body = Body::of(details);
        self.disk.put(key::body(&plan.id), &body);
        self.keep_actions(&plan.id, actions);
        self.keep(plan);
        body.into_details(plan, Vec::new())
    }

    pub fn keep_details(&self, id: &PlanId, details: Details) {
        self.disk.put(key::body(id), &Body::of(details));
    }

    pub fn keep_actions(&self, id: &PlanId, actions: &impl Serialize) {
        self.disk.put(key::actions(id), actions);
    }

    pub fn keep_source(&self, id: &PlanId, source: &impl Serialize) {
        self.disk.put(key::source(id), source);
    }

    pub fn source<T: DeserializeOwned>(&self, id: &PlanId) -> Result<T> {
        let cause = "This plan is from before an upgrade. Approve or reject it as a whole.";
        self.get(&key::source(id))?.ok_or_else(|| ErrorKind::WrongState.because(cause))
    }

    pub fn keep_chosen(&self, id: &PlanId, chosen: &impl Serialize) {
        self.disk.put(key::chosen(id), chosen);
    }

    pub fn forget_chosen(&self, id: &PlanId) {
        self.disk.remove(key::chosen(id));
    }

    pub fn chosen<T: DeserializeOwned>(&self, id: &PlanId) -> Result<Option<T>> {
        self.get(&key::chosen(id))
    }

    pub fn keep(&self, plan: &Plan) {
        self.disk.put(key::head(&plan.id), &Head::of(plan));
    }

    pub fn remove(&self, id: &PlanId) {
        self.disk.remove(key::head(id));
        self.disk.remove_all(key::written(id, ""));
        self.disk.remove_all(key::bulk(id));
    }

    pub fn details(&self, plan: &Plan) -> Result<Details> {
        let body: Option<Body> = self.get(&key::body(&plan.id))?;
        let count = plan.cursor() + usize::from(plan.machine.course().failure.is_some());
        let mut results = Vec::new();
        while results.len() < count {
            let first = results.len();
            let more: Vec<format::Outcome> =
                self.get(&key::results(&plan.id, first))?.unwrap_or_default();
            results.extend(more.into_iter().zip(first..).map(|(it, index)| it.into_result(index)));
            if results.len() == first {
                break;
            }
        }
        match body {
            Some(body) => Ok(body.into_details(plan, results)),
            None if plan.state().has_ended() && plan.cursor() == 0 => {
                let review = plan.outline(Completeness::Dropped);
                Ok(Details { review, ..Body::default().into_details(plan, results) })
            }
            None => Err(missing()),
        }
    }

    pub fn actions<T: DeserializeOwned>(&self, id: &PlanId) -> Result<T> {
        self.get(&key::actions(id))?.ok_or_else(missing)
    }

    /// They hold whole files, and any secret that the plan writes.
    pub fn remove_actions(&self, id: &PlanId) {
        self.disk.remove(key::actions(id));
        self.disk.remove(key::source(id));
        self.forget_chosen(id);
    }

    pub fn add_results(&self, id: &PlanId, results: &[StepResult]) {
        if let Some(first) = results.first() {
            let outcomes: Vec<_> = results.iter().map(format::Outcome::of).collect();
            self.disk.put(key::results(id, first.index), &outcomes);
        }
    }

    pub fn originals(&self, id: &PlanId, step: usize) -> Result<FileUndo> {
        self.get(&key::originals(id, step))?.ok_or_else(missing)
    }

    pub fn keep_originals(&self, id: &PlanId, step: usize, originals: &FileUndo) {
        self.disk.put(key::originals(id, step), originals);
    }

    pub fn replaced(&self, id: &PlanId, step: usize) -> Result<String> {
        self.get(&key::replaced(id, step))?.ok_or_else(missing)
    }

    pub fn keep_replaced(&self, id: &PlanId, step: usize, text: Option<&str>) {
        match text {
            Some(text) => self.disk.put(key::replaced(id, step), &text),
            None => self.disk.remove(key::replaced(id, step)),
        }
    }

    /// With the last of a step's paths go its originals.
    pub fn keep_written(&self, id: &PlanId, step: usize, Written { serial, paths }: Written) {
        if paths.is_empty() {
            self.disk.remove(key::written(id, step));
            self.disk.remove(key::originals(id, step));
        } else {
            self.disk.put(key::written(id, step), &format::Written { serial, paths });
        }
    }

    /// The refs that plans on this workflow gave, each by the latest.
    pub fn refs(&self, workflow: &WorkflowHandle) -> Result<Refs> {
        Ok(self.get(&key::refs(workflow))?.unwrap_or_default())
    }

    pub fn add_refs(&self, workflow: &WorkflowHandle, given: Refs) {
        if given.is_empty() {
            return;
        }
        // With the older ones unreadable, keeping them would let a name mean the wrong node.
        let mut refs = self.refs(workflow).unwrap_or_default();
        refs.retain(|name, _| !given.contains_key(name));
        refs.extend(given);
        refs.drain(..refs.len().saturating_sub(MOST_STEPS));
        self.disk.put(key::refs(workflow), &refs);
    }

    pub fn remove_refs(&self, workflow: &WorkflowHandle) {
        self.disk.remove(key::refs(workflow));
    }

    /// Notes files that a plan is about to change, as they are now.
    pub fn add_unseen(&mut self, writer: &PlanId, files: impl IntoIterator<Item = Earlier>) {
        for earlier in files {
            let file = earlier.whole_path();
            let unseen = Unseen { path: earlier.path(), last_writer: writer.clone() };
            if !self.unseen.contains_key(&file) {
                self.disk.put(key::baseline(&file), &earlier);
            }
            self.disk.put(key::unseen(&file), &unseen);
            self.unseen.insert(file, unseen);
        }
    }

    /// The files that agents wrote since a person last let their code run, as they were then.
    /// `wanted` is given a file's path and the plan that wrote it last.
    pub fn unseen(&self, wanted: impl Fn(&str, &PlanId) -> bool) -> Result<Vec<Earlier>> {
        let files = self.unseen.iter().filter(|(_, it)| wanted(&it.path, &it.last_writer));
        files.map(|(file, _)| self.get(&key::baseline(file))?.ok_or_else(missing)).collect()
    }

    pub fn mark_seen(&mut self, is_seen: impl Fn(&str) -> bool) {
        for (file, _) in self.unseen.extract_if(.., |_, unseen| is_seen(&unseen.path)) {
            self.disk.remove(key::unseen(&file));
            self.disk.remove(key::baseline(&file));
        }
    }

    pub fn asks_first(&self) -> bool {
        self.asks_first
    }

    pub fn keep_ask_first(&mut self, asks: bool) {
        if std::mem::replace(&mut self.asks_first, asks) != asks {
            self.disk.put(key::ASK_FIRST.into(), &asks);
            drop(self.flush());
        }
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.disk.get(key).map_err(trouble)
    }
}

fn missing() -> Error {
    trouble("a part of it is missing".into())
}

fn trouble(cause: Trouble) -> Error {
    ErrorKind::Unavailable.because(format!(
        "Duddy's history cannot be used: {cause}. Check the disk of ComfyUI's user folder."
    ))
}
