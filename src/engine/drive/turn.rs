//! Going on after a turn: the rest of the plan is checked against what is there now, and asks again
//! if it would do more than was shown.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::driver::{Driver, Moved};
use crate::canvas::graph::Canvas;
use crate::canvas::problem::{Problem, ProblemKind};
use crate::engine::kinds::Action;
use crate::engine::kinds::kind::Setback;
use crate::engine::kinds::rest::Rest;
use crate::engine::page::sight::Sight;
use crate::engine::propose::parsed::Parsed;
use crate::engine::propose::prepare::Prepared;
use crate::engine::record::{Control, Details, Plan};
use crate::engine::results::Outcome;
use crate::engine::state::State;
use crate::plan::change::Change;
use crate::plan::error::Result;
use crate::plan::excess::excess;
use crate::plan::machine::{Event, Gate};
use crate::plan::outcome::Failure;
use crate::plan::policy::Policy;
use crate::plan::review::{Waiting, Warning};
use crate::plan::step::Step;
use crate::plan::token::Digest;

impl Driver {
    /// Puts ready steps in the place of the rest, which is at `cursor`.
    pub(super) async fn go_on(&mut self, cursor: usize) -> Moved {
        self.turn = None;
        self.await_restart().await?;
        // The turn may have loaded the page anew, or shown another workflow.
        (self.place, self.connection) = (self.look(Plan::place).flatten(), None);
        self.await_clearance(self.place.is_some(), Self::page_obstacle).await?;
        let actions = self.actions.clone();
        let Action::Rest(rest) = &actions[cursor] else { return Ok(()) };
        let policy = Policy::from(rest.terms.clone());
        let mut prepared = self.unless_stopped(self.prepare_rest(rest, cursor, &policy)).await??;
        let ready = prepared.actions.iter_mut().filter_map(|action| match action {
            Action::Canvas(step) => Some(step),
            _ => None,
        });
        rest.hold_to_the_proposal(ready);
        if let Some(Action::Rest(later)) = prepared.actions.last_mut() {
            later.expects.extend(rest.expects.iter().cloned());
        }

        // The applied steps are read again only to tell how far a rollback may go.
        let mut all: Vec<Action> = self.engine.shared.read(|it| it.history.actions(&self.id))?;
        all.truncate(cursor);
        all.extend(prepared.actions.drain(cursor..));
        let servers = self.engine.policy();
        let rules = [&policy, &servers];
        self.engine.shared.edit(|state| self.take_over(state, &all, prepared, rules))?;
        self.on_page = all.iter().map(Action::needs_page).collect();
        (self.actions, self.is_checked) = (all.into(), false);
        self.pacer.restart();
        Ok(())
    }

    /// Before a restart this never returns, unless the plan is stopped: the server ends.
    async fn await_restart(&self) -> Moved {
        if self.look(|plan| plan.restart.is_some()) == Some(true) {
            self.report(Some(Waiting::Restart));
            if self.engine.is_restarting() {
                self.cancellation.cancelled().await;
            }
            let settled = self.unless_stopped(self.engine.settle_restart(&self.id)).await;
            self.amend(|plan| plan.restart = None);
            settled?.map_err(|error| Setback::from(error).keeping_earlier(Outcome::default()))?;
        }
        self.unless_stopped(async {}).await
    }

    async fn prepare_rest(&self, rest: &Rest, cursor: usize, policy: &Policy) -> Moved<Prepared> {
        // A note stands in for each applied step, so that the others keep their indexes.
        let applied = std::iter::repeat_n(Step::new("note", json!({})), cursor);
        let steps = Vec::from_iter(applied.chain(rest.steps.iter().cloned()));
        let mut parsed = Parsed::read(&steps, policy)?;
        parsed.plan = Some(&self.id);
        (parsed.pins.amended, parsed.pins.left_out) = (rest.amended.clone(), rest.left_out.clone());
        let mut sight = None;
        if let Some((page, workflow)) = &self.place {
            let seen = self.engine.read_canvas(page).await?;
            if seen.workflow.handle != *workflow {
                return Err(Setback::NotShown);
            }
            let canvas = Canvas { selected: rest.selected.clone(), ..(*seen.canvas).clone() };
            sight = Some(Sight { canvas: Arc::new(canvas), ..seen });
        }
        let prepared = self.engine.prepare(parsed, sight.as_ref(), None).await?;
        match prepared.problems.first() {
            None => Ok(prepared),
            Some(first) => Err(self.refuse_rest(first, &prepared.problems)),
        }
    }

    fn refuse_rest(&self, first: &Problem, all: &[Problem]) -> Setback {
        let replace = |details: &mut Details| {
            let warnings = &mut details.review.warnings;
            warnings.retain(|warning| all.iter().all(|it| it.step != warning.problem.step));
            warnings.extend(all.iter().skip(1).cloned().map(Warning::from));
        };
        self.engine.shared.edit(|state| state.revise(&self.id, replace)).ok();
        let hint = first.hint.as_ref().map(|hint| format!(" {hint}")).unwrap_or_default();
        let message = format!(
            "Checked again after the restart or reload, the rest cannot be applied. {}{hint}",
            first.sentence()
        );
        Failure::new(first.kind, message).into()
    }

    fn take_over(
        &self,
        state: &mut State,
        actions: &[Action],
        prepared: Prepared,
        rules: [&Policy; 2],
    ) -> Result<()> {
        let (id, Prepared { changes, warnings, refs, effects, .. }) = (&self.id, prepared);
        let (cursor, was_gated) = state.plan(id).map(|plan| (plan.cursor(), plan.gated))?;
        let more = state.with_details(id, |_, details| {
            let ahead = details.review.changes.iter().filter(|change| change.step >= cursor);
            excess(&Vec::from_iter(ahead.map(|it| details.with_real_ids(it))), &changes)
        })?;
        let more_effects = more.iter().flat_map(|change| change.what.effects()).collect();
        rules.iter().try_for_each(|rules| rules.check_effects(&more_effects))?;
        let waits = |rules: &&Policy| state.clearance(&more, rules).is_none();
        let asks = !more.is_empty() && (was_gated || rules.iter().any(waits));

        let mut control = Control::default();
        state.revise(id, |details| {
            let review = &mut details.review;
            review.changes.retain(|change| change.step < cursor);
            review.changes.extend(changes);
            review.warnings.retain(|warning| warning.problem.step < cursor);
            review
                .warnings
                .extend(more.first().filter(|_| asks).map(|it| why_it_asks(it, &more).into()));
            review.warnings.extend(warnings.into_iter().map(Warning::from));
            review.effects.extend(&effects);
            review.gated |= asks;
            details.refs.extend(refs);
            control = Control::of(review);
        })?;
        state.history.keep_actions(id, &actions);
        state.update(id, |plan| {
            plan.effects.extend(effects);
            (plan.control.reserved, plan.control.last_run) = (control.reserved, control.last_run);
            if !asks {
                return Ok(());
            }
            let scope = Digest::of(&(id, Digest::of(&actions), &plan.page, &plan.workflow));
            let gate = Gate::new(scope, Timestamp::now() + self.engine.settings.plan_ttl);
            plan.gated = true;
            plan.control.allowed_packs.clear();
            plan.machine.handle(&Event::AskAgain { gate })
        })?;
        if asks {
            state.introduce(id);
        }
        Ok(())
    }
}

fn why_it_asks(first: &Change, all: &[Change]) -> Problem {
    let others =
        if all.len() > 1 { format!(", and {} more", all.len() - 1) } else { String::new() };
    let message =
        format!("This was not shown before the restart or reload: {}{others}.", first.what);
    Problem::new(first.step, ProblemKind::Stale, message)
}
