//! One socket's dealings with the engine.

use super::frames::{FromPage, PastPlan, ToPage};
use super::link::{Answer, Outbox};
use super::pages::{Page, PageKey};
use super::snapshot::Published;
use crate::VERSION;
use crate::canvas::problem::{Problem, ProblemKind};
use crate::engine::Engine;
use crate::engine::record::{Details, Plan, STOPPED};
use crate::engine::state::State;
use crate::plan::error::{ErrorKind, Result};
use crate::plan::id::{PageId, PlanId};
use crate::plan::review::Review;
use crate::plan::token::Token;

const PAST_PLANS: usize = 20;
const RECENT_EVENTS: usize = 200;

/// Dropping it disconnects its page.
pub struct Session {
    engine: Engine,
    outbox: Outbox,
    page: Option<PageKey>,
}

impl Session {
    pub fn new(engine: Engine, outbox: Outbox) -> Self {
        Self { engine, outbox, page: None }
    }

    /// A frame that is refused gets an `error` frame and changes nothing.
    pub fn receive(&mut self, frame: FromPage) {
        let plan_id = frame.plan_id().cloned();
        if let Err(error) = self.obey(frame) {
            self.outbox.send(&ToPage::error(&error, plan_id.as_ref()));
        }
    }

    fn obey(&mut self, frame: FromPage) -> Result<()> {
        if let FromPage::Register { page_id, secret } = frame {
            return self.register(page_id, secret);
        }
        let key = self.with_page(|page| page.key.clone())?;
        let engine = &self.engine;
        if let Some(id) = frame.plan_id() {
            self.check_ownership(&key, id)?;
        }
        match frame {
            FromPage::Activate { page_id } | FromPage::Snapshot { page_id, .. }
                if page_id != key.id =>
            {
                let cause = "That page id is not this socket's. Send the one that it registered.";
                return Err(ErrorKind::Forbidden.because(cause));
            }
            FromPage::Activate { page_id } => {
                engine.shared.edit(|state| {
                    state.pages.activate(&key);
                    state.bare_snapshot = None;
                });
                self.outbox.send(&ToPage::Activated { ok: true, page_id: &page_id });
                self.gather_plans(&key);
            }
            FromPage::Snapshot { snapshot, .. } => {
                let published = Published::parse(snapshot)?;
                let revision = published.snapshot.revision;
                self.with_page(|page| page.snapshot = Some(published))?;
                engine.shared.edit(|state| state.bare_snapshot = None);
                self.outbox.send(&ToPage::Accepted { ok: true, revision });
            }
            FromPage::Hello { workflow, preferences } => {
                let was_ready = self.with_page(|page| {
                    let was_ready = page.is_ready();
                    page.show(workflow);
                    page.preferences = preferences;
                    was_ready
                })?;
                engine.shared.edit(|state| state.history.keep_ask_first(state.asks_first()));
                engine.shared.edit(|state| state.note_presence(&key));
                if !was_ready {
                    engine.welcome(&key);
                }
            }
            FromPage::Reply { id, reply } => self.deliver(id, Answer::Reply(reply))?,
            FromPage::Results { id, results } => self.deliver(id, Answer::Results(results))?,
            FromPage::Approve { plan_id, token, allow_pack, seal, reason } => {
                let approve = || engine.approve_chosen(&plan_id, &token, seal.as_ref(), reason);
                if allow_pack { engine.approve_and_allow(&plan_id, approve) } else { approve() }?;
            }
            FromPage::Choose { plan_id, token, choice } => {
                let (engine, outbox) = (engine.clone(), self.outbox.clone());
                tokio::spawn(async move {
                    let _permit = engine.permit_for(&plan_id).await;
                    if let Err(error) = engine.choose(&plan_id, &token, choice).await {
                        outbox.send(&ToPage::error(&error, Some(&plan_id)));
                    }
                });
            }
            FromPage::TakeOver { plan_id } => {
                engine.shared.edit(|state| state.take_over(&plan_id, &key))?;
            }
            FromPage::Closed { workflow } => engine.close_workflow(&key, &workflow),
            FromPage::Disallow { pack } => engine.disallow(&pack)?,
            FromPage::ShowPlan { plan_id } => self.show_plan(plan_id, key),
            FromPage::Reject { plan_id, reason } => engine.reject(&plan_id, reason)?,
            FromPage::Stop { plan_id } => engine.stop(&plan_id, Some(STOPPED.into()))?,
            FromPage::Next { plan_id } => drop(engine.ask_for_step(&plan_id, None)?),
            FromPage::Undo { plan_id, with } => {
                let engine = engine.clone();
                self.answer_undo(plan_id.clone(), async move {
                    engine.undo_for_person(&plan_id, &with).await
                });
            }
            FromPage::UndoParts { plan_id, steps } => {
                let engine = engine.clone();
                self.answer_undo(plan_id.clone(), async move {
                    engine.undo_parts(&plan_id, &steps).await
                });
            }
            FromPage::Stock { workflow, plans } => {
                engine.shared.edit(|state| state.take_stock(&key, &workflow, plans));
                self.gather_plans(&key);
            }
            FromPage::AskAfter { plan_ids } => engine.shared.read(|state| {
                let asked = state.plans().filter(|plan| plan_ids.contains(&plan.id));
                let ended = asked.filter(|it| it.state().has_ended() && it.belongs_to(&key));
                ended.take(PAST_PLANS).try_for_each(|plan| state.show(&plan.id, &key))
            })?,
            FromPage::AskGalleries { plan_id } => {
                let (engine, outbox) = (engine.clone(), self.outbox.clone());
                tokio::spawn(async move {
                    let galleries = &engine.galleries(&plan_id).await.unwrap_or_default();
                    outbox.send(&ToPage::Galleries { plan_id: &plan_id, galleries });
                });
            }
            FromPage::ListPlans => self.list_plans(&key),
            FromPage::Follow { on } => {
                self.with_page(|page| page.follows = on)?;
                engine
                    .shared
                    .read(|it| self.outbox.send(&ToPage::Allowances { packs: &it.allowances }));
                if on {
                    self.outbox.send(&ToPage::StartUp { lines: engine.comfy.startup_troubles() });
                }
                for prefix in ["duddy.log.", "duddy.run."].into_iter().filter(|_| on) {
                    engine
                        .events(prefix, None, RECENT_EVENTS)
                        .iter()
                        .for_each(|it| self.outbox.send(it));
                }
            }
            FromPage::Fault { script, line, message, cause } => {
                let text = engine.comfy.log_page_error(script.as_deref(), line, &message);
                if let Some((id, step)) = cause {
                    self.check_ownership(&key, &id)?;
                    let message = format!("A page script failed: {text}");
                    let warning = Problem::new(step, ProblemKind::StepFailed, message);
                    engine.shared.edit(|state| state.warn(&id, warning));
                }
            }
            // Answered above, and by the server, which holds the keys.
            FromPage::Register { .. } | FromPage::ShowAgentKey | FromPage::Guide { .. } => {}
        }
        Ok(())
    }

    /// The answer is owed even if nothing has changed.
    fn answer_undo(&self, id: PlanId, undo: impl Future<Output = Result<()>> + Send + 'static) {
        let (engine, outbox) = (self.engine.clone(), self.outbox.clone());
        tokio::spawn(async move {
            let _permit = engine.permit_for(&id).await;
            let progress = || engine.shared.read(|it| it.plan(&id).map(Plan::progress));
            match undo.await.and_then(|()| progress()) {
                Ok(progress) => outbox.send(&ToPage::Progress { progress }),
                Err(error) => outbox.send(&ToPage::error(&error, Some(&id))),
            }
        });
    }

    fn show_plan(&self, id: PlanId, key: PageKey) {
        let (engine, outbox) = (self.engine.clone(), self.outbox.clone());
        tokio::spawn(async move {
            let show = |state: &State| {
                state.with_details(&id, |plan, Details { review, .. }| {
                    if plan.belongs_to(&key) || is_listed(state, plan, &key) {
                        outbox.send(&ToPage::Details { review });
                    }
                })
            };
            let _permit = engine.permit_for(&id).await;
            if let Err(error) = engine.shared.read(show) {
                outbox.send(&ToPage::error(&error, None));
            }
        });
    }

    fn list_plans(&self, key: &PageKey) {
        let plans = self.engine.shared.read(|state| past_plans(state, key));
        self.outbox.send(&ToPage::History { plans });
    }

    fn gather_plans(&self, key: &PageKey) {
        // A page follows events while its sidebar is open.
        let is_listed = |state: &State| state.pages.get(key).is_some_and(|page| page.follows);
        if self.engine.shared.edit(|state| state.gather_plans(key) && is_listed(state)) {
            self.list_plans(key);
        }
    }

    fn register(&mut self, id: PageId, secret: Option<Token>) -> Result<()> {
        if self.with_page(|page| page.key.id == id).ok() != Some(true) {
            let outbox = self.outbox.clone();
            let key = self
                .engine
                .shared
                .edit(|state| state.pages.register(id.clone(), secret, outbox))?;
            // An evicted page comes back under the key that this socket already has.
            if self.page.as_ref() != Some(&key) {
                self.leave();
            }
            self.page = Some(key);
            tracing::debug!(page = id.label(), "registered");
        }
        self.outbox.send(&ToPage::Registered {
            ok: true,
            page_id: &id,
            page_label: id.label(),
            version: VERSION,
            build: env!("DUDDY_PAGE_BUILD"),
            types_stamp: self.engine.shared.read(|state| state.types_stamp),
            standing: self.engine.standing(),
        });
        Ok(())
    }

    /// A page that was evicted may have come back on another socket, so the link must be ours.
    fn with_page<T>(&self, change: impl FnOnce(&mut Page) -> T) -> Result<T> {
        let is_ours =
            |page: &&mut Page| page.link.as_ref().is_some_and(|it| it.outbox.is(&self.outbox));
        self.engine
            .shared
            .edit(|state| state.pages.get_mut(self.page.as_ref()?).filter(is_ours).map(change))
            .ok_or_else(|| {
                ErrorKind::InvalidRequest.because("This socket has no page. Send `register`.")
            })
    }

    fn deliver(&self, id: u64, answer: Answer) -> Result<()> {
        self.with_page(|page| page.link.as_mut().map_or(Ok(()), |link| link.deliver(id, answer)))?
    }

    fn check_ownership(&self, key: &PageKey, id: &PlanId) -> Result<()> {
        let is_ours =
            self.engine.shared.read(|state| state.plan(id).map(|it| it.belongs_to(key)))?;
        let cause = "That plan is for another browser tab. Use its toast there.";
        is_ours.then_some(()).ok_or_else(|| ErrorKind::Forbidden.because(cause))
    }

    fn leave(&mut self) {
        if self.with_page(Page::disconnect).is_ok() {
            tracing::debug!(page = self.page.as_ref().map(|key| key.id.label()), "disconnected");
            self.engine.shared.edit(|state| {
                state.rehome();
                self.page.iter().for_each(|key| state.note_presence(key));
            });
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.leave();
    }
}

fn is_listed(state: &State, plan: &Plan, key: &PageKey) -> bool {
    state.pages.get(key).is_some_and(|page| plan.handle().is_none_or(|it| page.shows(it)))
}

fn past_plans(state: &State, key: &PageKey) -> Vec<PastPlan> {
    let past = |plan: &Plan| {
        let review = state.with_review(&plan.id, Review::clone).ok()?;
        Some(PastPlan { review, progress: plan.progress() })
    };
    let here = state.plans().rev().filter(|plan| is_listed(state, plan, key));
    here.take(PAST_PLANS).filter_map(past).collect()
}
