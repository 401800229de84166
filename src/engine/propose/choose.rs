//! Trying a waiting plan again for the person's choice, and making that the plan on Approve.
//!
//! A choice changes nothing. What it comes to is shown to the page with a seal, and kept; Approve
//! names the seal, and exactly what was kept under it is applied.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::conflicts;
use super::prepare::Prepared;
use super::source::Source;
use crate::canvas::problem::{Problem, ProblemKind};
use crate::canvas::remark::Remark;
use crate::canvas::secret::redact;
use crate::canvas::simulation::Amendment;
use crate::engine::Engine;
use crate::engine::kinds::Action;
use crate::engine::page::frames::ToPage;
use crate::engine::page::sight::Sight;
use crate::engine::record::{Control, Details, Refs};
use crate::engine::state::State;
use crate::plan::allowance::pack_to_allow;
use crate::plan::change::{Change, Effects};
use crate::plan::choice::{Choice, Chosen, Conflict, Decision, values_set};
use crate::plan::error::{ErrorKind, Result};
use crate::plan::id::PlanId;
use crate::plan::parts::with_dependents;
use crate::plan::review::Warning;
use crate::plan::token::{Digest, Token};

/// Each finds the steps that cannot do without those left out so far.
const MOST_PASSES: usize = 10;

/// What Approve would make of the plan.
#[derive(Serialize, Deserialize)]
struct Version {
    actions: Vec<Action>,
    changes: Vec<Change>,
    effects: Effects,
    warnings: Vec<Warning>,
    refs: Refs,
    decision: Decision,
}

/// A waiting plan, and the canvas as it is now.
struct Retrial<'a> {
    engine: &'a Engine,
    details: Details,
    source: Source,
    sight: Option<Sight>,
}

impl Engine {
    /// Tells the plan's page what the choice comes to.
    pub(in crate::engine) async fn choose(
        &self,
        id: &PlanId,
        token: &Token,
        choice: Choice,
    ) -> Result<()> {
        let ((place, has_moved), details, source) = self.shared.read(|state| {
            state.check_may_choose(id, token)?;
            let (plan, history) = (state.plan(id)?, &state.history);
            let details = history.details(plan)?;
            choice.check(&details.review)?;
            Result::Ok(((plan.place(), plan.control.has_moved), details, history.source(id)?))
        })?;
        let mut retrial = Retrial { engine: self, details, source, sight: None };
        if let Some((page, workflow)) = place {
            let sight = self.read_canvas(&page).await?;
            self.check_workflow(&sight, &workflow)?;
            if has_moved {
                retrial.source.adopt_births(&sight.canvas);
            }
            retrial.sight = Some(retrial.source.refocus(sight));
        }
        let whole = retrial.prepare(&BTreeSet::new(), &[]).await?;
        let canvas = retrial.sight.as_ref().map(|sight| &*sight.canvas);
        let conflicts =
            conflicts::find(&retrial.details.review, &retrial.source.expects, &whole, canvas);
        let outcome = match choice.is_whole() && conflicts.is_empty() && !has_moved {
            true => None,
            false => Some(retrial.settle(&choice, whole, conflicts).await?),
        };
        self.shared.read(|state| {
            state.check_may_choose(id, token)?;
            match &outcome {
                Some((Chosen { seal: Some(seal), .. }, version)) => {
                    state.history.keep_chosen(id, &(seal, version))
                }
                _ => state.history.forget_chosen(id),
            }
            let chosen = outcome.as_ref().map(|(chosen, _)| chosen);
            state
                .pages
                .send(state.plan(id)?.page.as_ref(), &ToPage::Chosen { plan_id: id, chosen });
            Ok(())
        })
    }
}

impl Retrial<'_> {
    async fn prepare(&self, left_out: &BTreeSet<usize>, amended: &[Amendment]) -> Result<Prepared> {
        let plan = (&self.details, self.sight.as_ref());
        self.source.prepare(self.engine, plan, left_out, amended).await
    }

    async fn settle(
        &self,
        choice: &Choice,
        whole: Prepared,
        conflicts: Vec<Conflict>,
    ) -> Result<(Chosen, Version)> {
        let parts = &self.details.review.parts;
        let (declined, prepared) = self.what_is_left(choice, whole, &conflicts).await?;
        // Without a step that mutes a paid node, a run costs money.
        prepared.check_policy(&self.source.policy())?;
        prepared.check_policy(&self.engine.policy())?;
        let is_in = |part: usize| parts[part].steps.iter().any(|step| !declined.contains(step));
        let accepted: HashSet<_> = choice.accepted.iter().collect();
        let is_open = |it: &Conflict| is_in(it.part) && !accepted.contains(&it.seal);
        let may_be_approved = (0..parts.len()).any(is_in) && !conflicts.iter().any(is_open);

        let kept = choice.amended.iter().filter(|it| !declined.contains(&it.step));
        let amended = as_shown(kept, &prepared.changes);
        let Prepared { actions, changes, effects, warnings, mut refs, .. } = prepared;
        // So that they name no node of an earlier plan instead.
        let unmade = self.details.refs.iter().filter(|(name, node)| {
            !refs.contains_key(*name) && node.id.makers().any(|step| declined.contains(&step))
        });
        refs.extend(Vec::from_iter(unmade.map(|(name, node)| (name.clone(), node.clone()))));
        let version = Version {
            actions,
            changes,
            effects,
            warnings: warnings.into_iter().map(Warning::from).collect(),
            refs,
            decision: Decision { declined: declined.clone(), amended, reason: None },
        };
        let chosen = Chosen {
            seal: may_be_approved.then(|| Digest::of(&version)),
            declined,
            changes: version.changes.clone(),
            effects: version.effects.clone(),
            warnings: version.warnings.clone(),
            conflicts,
        };
        Ok((chosen, version))
    }

    /// Leaves out what was declined, and then whatever cannot be applied without it.
    async fn what_is_left(
        &self,
        choice: &Choice,
        whole: Prepared,
        conflicts: &[Conflict],
    ) -> Result<(BTreeSet<usize>, Prepared)> {
        let parts = &self.details.review.parts;
        let disturbed: HashSet<_> = conflicts.iter().flat_map(|it| &parts[it.part].steps).collect();
        let amended: HashSet<_> = choice.amended.iter().map(|it| it.step).collect();
        let doubted: HashSet<_> = doubts(&whole).map(|doubt| doubt.step).collect();
        let mut declined = with_dependents(parts, &choice.declined);
        let mut tried = choice.is_whole().then_some(whole);
        for _ in 0..MOST_PASSES {
            let prepared = match tried.take() {
                Some(prepared) => prepared,
                None => self.prepare(&declined, &choice.amended).await?,
            };
            let is_amendments =
                |it: &&Problem| amended.contains(&it.step) && !disturbed.contains(&it.step);
            let mut blamed = Vec::from_iter(prepared.problems.iter().filter(is_amendments));
            if !blamed.is_empty() {
                // A step that fails with the plan's own value too lacks one that was left out.
                let unamended = self.prepare(&declined, &[]).await?;
                let failing: HashSet<_> = unamended.problems.iter().map(|it| it.step).collect();
                blamed.retain(|it| !failing.contains(&it.step));
            }
            if let Some(problem) = blamed.first() {
                let hint = problem.hint.as_deref().unwrap_or_default();
                return Err(
                    ErrorKind::InvalidRequest.because(format!("{} {hint}", problem.message))
                );
            }
            let new_doubts = doubts(&prepared).filter(|doubt| !doubted.contains(&doubt.step));
            let stranded =
                Vec::from_iter(prepared.problems.iter().chain(new_doubts).map(|it| it.step));
            if stranded.is_empty() {
                return Ok((declined, prepared));
            }
            declined.extend(stranded);
            declined = with_dependents(parts, &declined);
        }
        let cause = "Too much of the plan hangs on that. Reject it, and say what you want instead.";
        Err(ErrorKind::InvalidRequest.because(cause))
    }
}

/// The sockets and widgets that only a script might have, and the models that only a restart might
/// bring. One that is doubted only once a step is left out was that step's doing.
fn doubts(prepared: &Prepared) -> impl Iterator<Item = &Problem> {
    prepared.warnings.iter().filter(|it| match it.remark.as_deref() {
        Some(remark) => matches!(remark, Remark::Unlisted { .. }),
        None => it.kind == ProblemKind::MissingModel,
    })
}

/// Each value as its change has it: as it will be stored, and withheld if it is secret.
fn as_shown<'a>(
    amended: impl Iterator<Item = &'a Amendment>,
    changes: &[Change],
) -> Vec<Amendment> {
    let values = values_set(changes);
    let shown = |typed: &Amendment| {
        let mut value =
            (*values.get(&(typed.step, &typed.widget)).unwrap_or(&&typed.value)).clone();
        redact(&mut value, &|_| false);
        Amendment { step: typed.step, widget: typed.widget.clone(), value }
    };
    amended.map(shown).collect()
}

impl State {
    /// Whoever may approve a plan may choose among its parts, until it has begun.
    fn check_may_choose(&self, id: &PlanId, token: &Token) -> Result<()> {
        let plan = self.plan(id)?;
        plan.machine.check_token(token, Timestamp::now())?;
        let cause =
            "A part of this plan is applied already. Approve or reject the rest as a whole.";
        (plan.cursor() == 0).then_some(()).ok_or_else(|| ErrorKind::WrongState.because(cause))
    }

    /// Makes the plan what the page was shown under `seal`, and notes the person's reason. For just
    /// before it is approved.
    pub(in crate::engine) fn decide(
        &mut self,
        id: &PlanId,
        token: &Token,
        seal: Option<&Digest>,
        reason: Option<String>,
    ) -> Result<()> {
        if seal.is_none() && reason.is_none() {
            return Ok(());
        }
        self.plan(id)?.machine.check_token(token, Timestamp::now())?;
        let mut details = self.history.details(self.plan(id)?)?;
        let review = &mut details.review;
        if let Some(seal) = seal {
            let kept = self.history.chosen::<(Digest, Version)>(id)?;
            let Some((_, version)) = kept.filter(|(kept, _)| kept == seal) else {
                let cause =
                    "That is not the choice that was shown last. Look at it, and approve again.";
                return Err(ErrorKind::Stale.because(cause));
            };
            self.history.keep_actions(id, &version.actions);
            review.pack = pack_to_allow(&version.changes);
            (review.changes, review.effects) = (version.changes, version.effects);
            (review.warnings, review.decision) = (version.warnings, version.decision);
            details.refs = version.refs;
            for step in &review.decision.declined {
                details.steps[*step].forget_file_text();
            }
            let Control { reserved, last_run, .. } = Control::of(review);
            self.amend(id, |plan| {
                plan.effects.clone_from(&review.effects);
                plan.overtaken &= last_run.is_some();
                (plan.control.reserved, plan.control.last_run) = (reserved, last_run);
            });
        }
        review.decision.reason = reason.or(review.decision.reason.take());
        self.revise(id, |proposed| *proposed = details)
    }
}
