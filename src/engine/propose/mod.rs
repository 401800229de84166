//! From a proposal to a plan: policy, precheck, the gate, and then a driver.

mod glance;
pub mod import;
pub(super) mod prepare;

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use self::prepare::{Draft, Prepared};
use super::Engine;
use super::page::pages::{Page, PageKey};
use super::page::sight::Sight;
use super::record::{Control, Plan, Traces};
use super::state::{PROPOSED, State};
use super::view::{Brief, ChangeLine, PlanView};
use crate::canvas::problem::Problem;
use crate::plan::change::Effects;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::machine::{Event, Gate, Machine};
use crate::plan::policy::Policy;
use crate::plan::proposal::Proposal;
use crate::plan::review::Review;
use crate::plan::step::Step;
use crate::plan::token::Digest;

pub const MOST_WAITING: usize = 64;

#[derive(Default, Serialize)]
pub struct Precheck {
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
    pub changes: Vec<ChangeLine>,
    pub effects: Effects,
}

/// What the steps of a proposal were made from.
pub(super) struct Origin {
    /// Equal for a repeat of the same request.
    pub fingerprint: Digest,
    /// Texts that the steps write and nobody may be shown, whatever their widgets are called.
    pub secrets: HashSet<String>,
}

impl Engine {
    /// Returns at once. A plan that fails precheck is not made, and troubles nobody.
    pub async fn propose(&self, proposal: Proposal, policy: &Policy) -> Result<PlanView> {
        let origin = Origin { fingerprint: Digest::of(&proposal), secrets: HashSet::new() };
        self.propose_from(origin, proposal, policy).await
    }

    pub(super) async fn propose_from(
        &self,
        Origin { fingerprint, secrets }: Origin,
        mut proposal: Proposal,
        policy: &Policy,
    ) -> Result<PlanView> {
        proposal.check_limits()?;
        let draft = Draft::read(&proposal.steps, policy)?;
        let page = self.page_for(&draft, proposal.page.as_deref(), proposal.workflow.as_ref());
        let on_page = page.as_ref().ok().and_then(Option::as_ref);
        let repeated = || self.repeated(proposal.request_id.as_ref(), &fingerprint, on_page);
        if let Some(plan) = repeated()? {
            return Ok(plan);
        }
        self.shared.read(check_room)?;

        let sight = match &page {
            Ok(Some(page)) => Some(self.read_for(&draft, page).await?),
            Ok(None) => None,
            Err(error) if draft.problems.is_empty() => return Err(error.clone()),
            Err(_) => return Err(Error::invalid_steps(draft.problems)),
        };
        if let Some(sight) = &sight {
            proposal.workflow.iter().try_for_each(|meant| self.check_workflow(sight, meant))?;
            draft
                .expected_selections()
                .try_for_each(|it| self.check_selection(&sight.page.id, it))?;
        }
        let mut prepared = self.prepare(draft, sight.as_ref(), proposal.imported).await?;
        // The same proposal may have got ahead while this one waited, and changed the canvas since.
        if let Some(plan) = repeated()? {
            return Ok(plan);
        }
        if let Some(sight) = sight.as_ref().filter(|_| prepared.is_for_one_workflow()) {
            self.check_last_look(sight, &proposal)?;
        }
        prepared.check_policy(policy)?;
        if !prepared.problems.is_empty() {
            return Err(match proposal.imported {
                true => import::refusal(prepared),
                false => Error::invalid_steps(prepared.problems),
            });
        }
        import::withhold(&secrets, &mut proposal.steps, &mut prepared);

        let view = self.shared.edit(|state| {
            check_room(state)?;
            let plan =
                self.new_plan(state, proposal, fingerprint, prepared, sight.as_ref(), policy)?;
            if let Some(sight) = sight {
                state.look_at(&sight.page, sight.workflow);
            }
            admit(state, plan)
        })?;
        self.drive(view.brief.plan_id.clone());
        Ok(view)
    }

    /// Everything that a proposal of these steps would be told. With no page, the canvas is empty.
    pub async fn precheck(&self, steps: &[Step], policy: &Policy) -> Result<Precheck> {
        let draft = Draft::read(steps, policy)?;
        let sight = match self.page_for(&draft, None, None) {
            Ok(Some(page)) => Some(self.read_canvas(&page).await?),
            _ => None,
        };
        let prepared = self.prepare(draft, sight.as_ref(), false).await?;
        prepared.check_policy(policy)?;
        Ok(Precheck {
            changes: prepared.changes.iter().map(ChangeLine::of).collect(),
            problems: prepared.problems,
            warnings: prepared.warnings,
            effects: prepared.effects,
        })
    }

    pub(super) fn repeated(
        &self,
        request_id: Option<&String>,
        fingerprint: &Digest,
        page: Option<&PageKey>,
    ) -> Result<Option<PlanView>> {
        let earlier = self.shared.read(|state| {
            earlier_plan(state, request_id, fingerprint, page.and_then(|key| state.pages.get(key)))
        })?;
        earlier.map(|id| self.plan(&id)).transpose()
    }

    /// The page whose canvas the steps need, if they need one.
    fn page_for(
        &self,
        draft: &Draft,
        name: Option<&str>,
        workflow: Option<&WorkflowHandle>,
    ) -> Result<Option<PageKey>> {
        match draft.rollbacks().find_map(|id| self.page_for_undo(id)) {
            Some(page) if self.shared.read(|state| state.pages.is_ready(&page)) => Ok(Some(page)),
            Some(page) => {
                Err(self.no_page(&format!("Only page {} can undo that plan", page.id.label())))
            }
            None if draft.needs_canvas() => self.find_page(name, workflow).map(Some),
            None => Ok(None),
        }
    }

    /// Node ids mean something only on the workflow where the agent saw them.
    pub(super) fn check_last_look(&self, sight: &Sight, proposal: &Proposal) -> Result<()> {
        let looked_at = self.shared.read(|state| match (&proposal.workflow, &proposal.page) {
            (Some(_), _) => None,
            (None, Some(_)) => state.pages.get(&sight.page)?.looked_at.clone(),
            (None, None) => state.looked_at.clone(),
        });
        looked_at.map_or(Ok(()), |meant| self.check_workflow(sight, &meant.handle))
    }

    fn new_plan(
        &self,
        state: &State,
        proposal: Proposal,
        fingerprint: Digest,
        prepared: Prepared,
        sight: Option<&Sight>,
        policy: &Policy,
    ) -> Result<Plan> {
        let named =
            |page: &Page| proposal.page.as_ref().is_none_or(|name| page.key.id.is_called(name));
        let page = match sight {
            Some(sight) => state.pages.get(&sight.page),
            None => state.pages.latest(|page| page.is_ready() && named(page)),
        };
        let gated = state.asks_first() || policy.approval().gates(&prepared.effects);
        if gated && page.is_none() {
            return Err(self.no_page("A person must approve this, and no ComfyUI page is open"));
        }
        let key = sight.map(|sight| &sight.page).or(page.map(|page| &page.key)).cloned();
        let now = Timestamp::now();
        let review = Review {
            plan_id: PlanId::random(),
            title: proposal.title,
            summary: proposal.summary,
            notes: proposal.notes,
            workflow: sight.map(|sight| sight.workflow.clone()),
            pace: proposal.pace.or(page.map(|page| page.preferences.pace)).unwrap_or_default(),
            gated,
            quiet: matches!(&proposal.steps[..], [only] if only.kind == "set_widget_text"),
            steps: proposal.steps.iter().map(Step::caption).collect(),
            changes: prepared.changes,
            effects: prepared.effects,
            warnings: prepared.warnings,
            proposed_at: now,
        };
        let gate = gated.then(|| {
            let scope = (&review.plan_id, &prepared.actions, &key, &review.workflow);
            Gate::new(Digest::of(&scope), now + self.settings.plan_ttl)
        });
        Ok(Plan {
            machine: Machine::new(proposal.steps.len(), gate),
            review,
            steps: proposal.steps.into_iter().map(Step::redacted).collect(),
            actions: prepared.actions.into(),
            on_failure: proposal.on_failure,
            page: key,
            request_id: proposal.request_id,
            fingerprint,
            results: Vec::new(),
            refs: prepared.refs,
            made: BTreeMap::new(),
            traces: Traces::default(),
            overtaken: false,
            control: Control::default(),
        })
    }
}

/// The plan that this proposal repeats: by its `request_id`, or as the twin of an unfinished one.
fn earlier_plan(
    state: &State,
    request_id: Option<&String>,
    fingerprint: &Digest,
    page: Option<&Page>,
) -> Result<Option<PlanId>> {
    let Some(request_id) = request_id else {
        let same_place =
            |plan: &Plan| plan.workflow().is_none_or(|it| page.is_none_or(|p| p.shows(it)));
        let twin =
            state.unfinished().find(|plan| plan.fingerprint == *fingerprint && same_place(plan));
        return Ok(twin.map(|plan| plan.id().clone()));
    };
    match state.history.summaries().find(|it| it.request_id.as_ref() == Some(request_id)) {
        Some(first) if first.fingerprint != *fingerprint => {
            Err(ErrorKind::InvalidRequest.because(format!(
                "This request_id was used for plan {}, with other content. Use a new request_id.",
                first.brief.plan_id
            )))
        }
        first => Ok(first.map(|first| first.brief.plan_id.clone())),
    }
}

fn check_room(state: &State) -> Result<()> {
    if state.unfinished().count() < MOST_WAITING {
        return Ok(());
    }
    Err(ErrorKind::TooMany.because(format!(
        "{MOST_WAITING} plans are waiting, which is the limit. Let some end, or abort them."
    )))
}

fn admit(state: &mut State, plan: Plan) -> Result<PlanView> {
    let (id, gated) = (plan.id().clone(), plan.review.gated);
    let brief = Brief::of(&plan);
    state.live.insert(id.clone(), plan);
    // A full disk must not stop canvas work; a file step will refuse to go on without its record.
    state.save(&id).ok();
    state.introduce(&id);
    if !gated {
        state.events.push(PROPOSED, json!({"plan_id": id, "plan": brief}));
        state.handle(&id, &Event::AutoApprove)?;
    }
    state.with_plan(&id, PlanView::of)
}
