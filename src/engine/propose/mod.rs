//! From a proposal to a plan: policy, precheck, the gate, and then a driver.

mod choose;
mod conflicts;
pub mod import;
pub(super) mod parsed;
pub(super) mod prepare;
mod simulate;
mod source;
mod surroundings;

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use self::parsed::Parsed;
use self::prepare::Prepared;
use self::source::Source;
use super::Engine;
use super::kinds::Action;
use super::page::pages::{Page, PageKey};
use super::page::sight::Sight;
use super::record::{Control, Details, Plan};
use super::remainder::Remainder;
use super::state::{PROPOSED, State};
use super::view::{Brief, ChangeLine, PlanView};
use crate::canvas::problem::Problem;
use crate::canvas::specimen::Moulds;
use crate::plan::allowance::pack_to_allow;
use crate::plan::change::Effects;
use crate::plan::choice::Decision;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::machine::{Event, Gate, Machine};
use crate::plan::policy::Policy;
use crate::plan::proposal::Proposal;
use crate::plan::review::{Completeness, Review, Warning};
use crate::plan::step::Step;
use crate::plan::token::Digest;

pub const MOST_WAITING: usize = 64;

#[derive(Default, Serialize)]
pub struct Precheck {
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
    pub changes: Vec<ChangeLine>,
    pub effects: Effects,
    /// Whether it would wait for Approve.
    pub waits: bool,
}

/// What the steps of a proposal were made from.
pub(super) struct Origin {
    /// Equal for a repeat of the same request.
    pub fingerprint: Digest,
    /// Texts that the steps write and nobody may be shown, whatever their widgets are called.
    pub secrets: HashSet<String>,
    /// Of a saved workflow, the nodes that the steps load.
    pub moulds: Moulds,
}

impl Engine {
    /// Returns at once. A plan that fails precheck is not made, and troubles nobody.
    pub async fn propose(&self, proposal: Proposal, policy: &Policy) -> Result<PlanView> {
        self.lasting_view(&self.submit(proposal, policy).await?).await
    }

    /// The same for a caller that goes on to wait. The plan is not yet on disk, so nobody may be
    /// told of it before a view is taken.
    pub async fn submit(&self, proposal: Proposal, policy: &Policy) -> Result<PlanId> {
        let origin = Origin {
            fingerprint: Digest::of(&proposal),
            secrets: HashSet::new(),
            moulds: Moulds::default(),
        };
        self.submit_from(origin, proposal, policy).await
    }

    pub(super) async fn submit_from(
        &self,
        Origin { fingerprint, secrets, moulds }: Origin,
        proposal: Proposal,
        policy: &Policy,
    ) -> Result<PlanId> {
        proposal.check_limits()?;
        let parsed = Parsed::read(&proposal.steps, policy)?;
        let page = self.page_for(&parsed, proposal.page.as_deref(), proposal.workflow.as_ref());
        let on_page = page.as_ref().ok().and_then(Option::as_ref);
        let repeated = || self.repeated(proposal.request_id.as_ref(), &fingerprint, on_page);
        if let Some(plan) = repeated()? {
            return Ok(plan);
        }
        self.shared.read(check_room)?;

        let sight = match &page {
            Ok(Some(page)) => Some(self.read_canvas_for_steps(page).await?),
            Ok(None) => None,
            Err(error) if parsed.problems.is_empty() => return Err(error.clone()),
            Err(_) => return Err(Error::invalid_steps(parsed.problems)),
        };
        if let Some(sight) = &sight {
            proposal.workflow.iter().try_for_each(|meant| self.check_workflow(sight, meant))?;
            parsed
                .expected_selections()
                .try_for_each(|it| self.check_selection(&sight.page.id, it))?;
        }
        let mut prepared =
            self.prepare(parsed, sight.as_ref(), proposal.imported.then_some(&moulds)).await?;
        // The same proposal may have got ahead while this one waited, and changed the canvas since.
        if let Some(plan) = repeated()? {
            return Ok(plan);
        }
        if let Some(sight) = sight.as_ref().filter(|_| prepared.is_for_one_workflow()) {
            self.check_last_look(sight, &proposal)?;
        }
        prepared.check_policy(policy)?;
        if !prepared.problems.is_empty() {
            return Err(Error::invalid_steps(prepared.problems));
        }
        import::withhold(secrets, &mut prepared);

        let id = self.shared.edit(|state| {
            check_room(state)?;
            let waits = state.clearance(&prepared.changes, policy).is_none();
            let moulds = proposal.imported.then_some(moulds);
            let source =
                || Source::of(state, (&proposal.steps, policy), &prepared, sight.as_ref(), moulds);
            let source = waits.then(source).transpose()?;
            let actions = std::mem::take(&mut prepared.actions);
            let (plan, details) = self.new_plan(
                state,
                proposal,
                (fingerprint, &actions),
                prepared,
                sight.as_ref(),
                policy,
            )?;
            if let Some(sight) = sight {
                state.look_at(&sight.page, sight.workflow);
            }
            source.inspect(|source| state.history.keep_source(&plan.id, source));
            admit(state, plan, details, &actions)
        })?;
        self.drive(id.clone());
        Ok(id)
    }

    /// Everything that a proposal of these steps would be told. With no page, the canvas is empty.
    pub async fn precheck(&self, steps: &[Step], policy: &Policy) -> Result<Precheck> {
        let parsed = Parsed::read(steps, policy)?;
        let sight = match self.page_for(&parsed, None, None) {
            Ok(Some(page)) => Some(self.read_canvas(&page).await?),
            _ => None,
        };
        let prepared = self.prepare(parsed, sight.as_ref(), None).await?;
        prepared.check_policy(policy)?;
        Ok(Precheck {
            waits: self.shared.read(|state| state.clearance(&prepared.changes, policy).is_none()),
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
    ) -> Result<Option<PlanId>> {
        self.shared.read(|state| {
            earlier_plan(state, request_id, fingerprint, page.and_then(|key| state.pages.get(key)))
        })
    }

    /// The page whose canvas the steps need, if they need one.
    fn page_for(
        &self,
        parsed: &Parsed,
        name: Option<&str>,
        workflow: Option<&WorkflowHandle>,
    ) -> Result<Option<PageKey>> {
        match parsed.rollbacks().find_map(|id| self.shared.read(|state| state.page_for_undo(id))) {
            Some(page) if self.shared.read(|state| state.pages.is_ready(&page)) => Ok(Some(page)),
            Some(page) => {
                Err(self.no_page(&format!("Only page {} can undo that plan", page.id.label())))
            }
            None if parsed.needs_canvas() => self.find_page(name, workflow).map(Some),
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
        (fingerprint, actions): (Digest, &[Action]),
        prepared: Prepared,
        sight: Option<&Sight>,
        policy: &Policy,
    ) -> Result<(Plan, Details)> {
        let named =
            |page: &Page| proposal.page.as_ref().is_none_or(|name| page.key.id.is_called(name));
        let page = match sight {
            Some(sight) => state.pages.get(&sight.page),
            None => state.pages.latest(|page| page.is_ready() && named(page)),
        };
        let clearance = state.clearance(&prepared.changes, policy);
        let gated = clearance.is_none();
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
            step_count: proposal.steps.len(),
            details: Completeness::Whole,
            pack: pack_to_allow(&prepared.changes),
            changes: prepared.changes,
            unplanned: Vec::new(),
            effects: prepared.effects,
            warnings: prepared.warnings.into_iter().map(Warning::from).collect(),
            parts: prepared.parts,
            decision: Decision::default(),
            proposed_at: now,
        };
        let gate = gated.then(|| {
            let scope = (&review.plan_id, Digest::of(&actions), &key, &review.workflow);
            Gate::new(Digest::of(&scope), now + self.settings.plan_ttl)
        });
        let plan = Plan {
            id: review.plan_id.clone(),
            title: review.title.clone(),
            effects: review.effects.clone(),
            pace: review.pace,
            gated,
            proposed_at: now,
            page: key,
            workflow: review.workflow.clone(),
            request_id: proposal.request_id,
            fingerprint,
            machine: Machine::new(proposal.steps.len(), gate),
            remainder: Remainder::default(),
            overtaken: false,
            restart: None,
            control: Control {
                allowed_packs: clearance.unwrap_or_default().packs,
                ..Control::of(&review)
            },
        };
        let details = Details {
            review,
            steps: proposal
                .steps
                .into_iter()
                .map(|step| step.redacted(&prepared.secrets))
                .collect(),
            on_failure: proposal.on_failure,
            refs: prepared.refs,
            results: Vec::new(),
        };
        Ok((plan, details))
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
            |plan: &Plan| plan.handle().is_none_or(|it| page.is_none_or(|p| p.shows(it)));
        let twin =
            state.unfinished().find(|plan| plan.fingerprint == *fingerprint && same_place(plan));
        return Ok(twin.map(|plan| plan.id.clone()));
    };
    match state.plans().rfind(|it| it.request_id.as_ref() == Some(request_id)) {
        Some(first) if first.fingerprint != *fingerprint => {
            Err(ErrorKind::InvalidRequest.because(format!(
                "This request_id was used for plan {}, with other content. Use a new request_id.",
                first.id
            )))
        }
        first => Ok(first.map(|first| first.id.clone())),
    }
}

fn check_room(state: &State) -> Result<()> {
    let bytes = state.unfinished().map(|plan| state.history.bytes_of(&plan.id)).sum::<usize>();
    let full = if state.unfinished().count() >= MOST_WAITING {
        format!("{MOST_WAITING} plans are waiting")
    } else if bytes >= state.history.room() {
        format!("The plans that are waiting hold {} MiB", state.history.room() >> 20)
    } else {
        return Ok(());
    };
    Err(ErrorKind::TooMany
        .because(format!("{full}, which is the limit. Let some end, or abort them.")))
}

fn admit(state: &mut State, plan: Plan, details: Details, actions: &[Action]) -> Result<PlanId> {
    let (id, gated, brief) = (plan.id.clone(), plan.gated, Brief::of(&plan));
    state.add(plan, details, &actions);
    state.introduce(&id);
    if gated {
        state.tell_whereabouts();
    } else {
        state.events.push(PROPOSED, json!({"plan_id": id, "plan": brief}));
        state.handle(&id, &Event::AutoApprove)?;
    }
    Ok(id)
}
