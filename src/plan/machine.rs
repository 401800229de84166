//! The life of a plan. Nothing else changes a plan's state, and no event is ever ignored.
//!
//! ```text
//! proposed → approved → applying → done
//! proposed → rejected, expired
//! applying → proposed
//! proposed, approved, applying → failed, aborted
//! done, failed, aborted → rolled_back
//! ```

use jiff::Timestamp;
use statig::blocking::StateMachine;
use statig::prelude::*;

use super::error::{ErrorKind, Result};
use super::outcome::{Failure, UndoReport};
use super::review::PlanState;
use super::token::{Digest, Token};

#[derive(Clone, Debug)]
pub enum Event {
    /// The page is given this token; any earlier one is void.
    Offer {
        token: Token,
    },
    Approve {
        token: Token,
        by: String,
        now: Timestamp,
    },
    AutoApprove,
    Reject {
        reason: Option<String>,
    },
    Expire {
        now: Timestamp,
    },
    /// The next `count` steps go out.
    Send {
        count: usize,
    },
    Applied {
        index: usize,
    },
    /// Whatever is still out is known not to have been applied.
    Return,
    /// The rest would do more than was shown, and waits behind a new gate.
    AskAgain {
        gate: Gate,
    },
    Fail {
        failure: Failure,
        rollback: Option<UndoReport>,
    },
    Abort {
        reason: Option<String>,
    },
    /// Of a plan that ended with steps out: what is now known of where it stopped.
    Recount {
        cursor: usize,
    },
    /// An undo was tried. `remains` says that some of the plan is left for another.
    RollBack {
        report: UndoReport,
        remains: bool,
    },
    /// Some parts were undone on purpose, and the others stand.
    TakeBackPart {
        report: UndoReport,
    },
}

/// All that the machine remembers beside its state.
#[derive(Clone, Debug)]
pub struct Course {
    pub step_count: usize,
    /// Steps before this one were applied.
    pub cursor: usize,
    /// Steps from `cursor` up to this one are out, and their fate is not known.
    pub sent: usize,
    /// Absent if nobody need approve.
    pub gate: Option<Gate>,
    pub approved_by: Option<String>,
    /// Why it was rejected or stopped.
    pub reason: Option<String>,
    pub failure: Option<Failure>,
    pub rollback: Option<UndoReport>,
}

#[derive(Clone, Debug)]
pub struct Gate {
    /// Of the plan's steps, page and workflow. A token is good for this alone.
    pub scope: Digest,
    pub deadline: Timestamp,
    seal: Option<Digest>,
}

impl Gate {
    pub fn new(scope: Digest, deadline: Timestamp) -> Self {
        Self { scope, deadline, seal: None }
    }
}

#[derive(Clone)]
pub struct Machine(StateMachine<Course>);

impl Machine {
    pub fn new(step_count: usize, gate: Option<Gate>) -> Self {
        let course = Course {
            step_count,
            cursor: 0,
            sent: 0,
            gate,
            approved_by: None,
            reason: None,
            failure: None,
            rollback: None,
        };
        Self(course.state_machine())
    }

    /// As it was stored. No token that was offered before is good.
    pub fn resume(state: PlanState, mut course: Course) -> Self {
        course.gate.iter_mut().for_each(|gate| gate.seal = None);
        let mut machine = course.uninitialized_state_machine();
        *machine.state_mut() = match state {
            PlanState::Proposed => State::proposed(),
            PlanState::Approved => State::approved(),
            PlanState::Applying => State::applying(),
            PlanState::Done => State::done(),
            PlanState::Rejected => State::rejected(),
            PlanState::Expired => State::expired(),
            PlanState::Failed => State::failed(),
            PlanState::Aborted => State::aborted(),
            PlanState::RolledBack => State::rolled_back(),
        };
        Self(machine.into())
    }

    /// An event that is refused changes nothing.
    pub fn handle(&mut self, event: &Event) -> Result<()> {
        let mut refusal = None;
        self.0.handle_with_context(event, &mut refusal);
        refusal.map_or(Ok(()), |kind| Err(kind.because(self.explain(kind, event))))
    }

    /// Whether the token would approve the plan. It stays good.
    pub fn check_token(&self, token: &Token, now: Timestamp) -> Result<()> {
        self.clone().handle(&Event::Approve { token: token.clone(), by: String::new(), now })
    }

    pub fn course(&self) -> &Course {
        self.0.inner()
    }

    pub fn state(&self) -> PlanState {
        match self.0.state() {
            State::Proposed {} => PlanState::Proposed,
            State::Approved {} => PlanState::Approved,
            State::Applying {} => PlanState::Applying,
            State::Done {} => PlanState::Done,
            State::Rejected {} => PlanState::Rejected,
            State::Expired {} => PlanState::Expired,
            State::Failed {} => PlanState::Failed,
            State::Aborted {} => PlanState::Aborted,
            State::RolledBack {} => PlanState::RolledBack,
        }
    }

    fn explain(&self, kind: ErrorKind, event: &Event) -> String {
        let state = self.state();
        match (kind, event) {
            (_, Event::Approve { .. }) => {
                "This token does not approve this plan. A person approves it in the toast in ComfyUI.".into()
            }
            (ErrorKind::NotApproved, _) => {
                "The plan is not approved yet. Ask the person to click Approve in ComfyUI.".into()
            }
            (ErrorKind::StaleResult, Event::Applied { index }) => {
                format!("Step {} is not the one that is due.", index + 1)
            }
            _ => format!("That cannot be done to a plan that is {state}. Check its status."),
        }
    }
}

type Refusal = Option<ErrorKind>;

fn refuse(context: &mut Refusal, kind: ErrorKind) -> Outcome<State> {
    *context = Some(kind);
    Handled
}

#[state_machine(initial = "State::proposed()", state(derive(Clone)))]
impl Course {
    #[state(superstate = "unfinished")]
    fn proposed(&mut self, context: &mut Refusal, event: &Event) -> Outcome<State> {
        match (event, &mut self.gate) {
            (Event::Offer { token }, Some(gate)) => {
                gate.seal = Some(token.seal(&gate.scope));
                Handled
            }
            (Event::Approve { token, by, now }, Some(gate))
                if *now < gate.deadline && gate.seal == Some(token.seal(&gate.scope)) =>
            {
                gate.seal = None;
                self.approved_by = Some(by.clone());
                Transition(State::approved())
            }
            (Event::AutoApprove, None) => {
                self.approved_by = Some("auto".into());
                Transition(State::approved())
            }
            // Steps were applied, and only a plan that was stopped can be undone.
            (Event::Reject { reason }, _) if self.cursor > 0 => {
                self.reason = reason.clone().or(Some("The person rejected the rest.".into()));
                Transition(State::aborted())
            }
            (Event::Expire { now }, Some(gate)) if *now >= gate.deadline && self.cursor > 0 => {
                self.reason = Some("Nobody approved the rest in time.".into());
                Transition(State::aborted())
            }
            (Event::Reject { reason }, _) => {
                self.reason.clone_from(reason);
                Transition(State::rejected())
            }
            (Event::Expire { now }, Some(gate)) if *now >= gate.deadline => {
                Transition(State::expired())
            }
            (Event::Send { .. } | Event::AutoApprove, _) => refuse(context, ErrorKind::NotApproved),
            _ => Super,
        }
    }

    #[state(superstate = "under_way")]
    fn approved() -> Outcome<State> {
        Super
    }

    #[state(superstate = "under_way")]
    fn applying(&mut self, context: &mut Refusal, event: &Event) -> Outcome<State> {
        match event {
            Event::Applied { index } if *index != self.cursor || self.cursor == self.sent => {
                refuse(context, ErrorKind::StaleResult)
            }
            Event::Applied { .. } => {
                self.cursor += 1;
                if self.cursor == self.step_count { Transition(State::done()) } else { Handled }
            }
            Event::Return => {
                self.sent = self.cursor;
                Handled
            }
            Event::AskAgain { gate } if self.sent == self.cursor => {
                (self.gate, self.approved_by) = (Some(gate.clone()), None);
                Transition(State::proposed())
            }
            _ => Super,
        }
    }

    #[superstate(superstate = "unfinished")]
    fn under_way(&mut self, context: &mut Refusal, event: &Event) -> Outcome<State> {
        match event {
            Event::Send { .. } if self.sent > self.cursor => refuse(context, ErrorKind::OutOfOrder),
            Event::Send { count } if (1..=self.step_count - self.cursor).contains(count) => {
                self.sent += count;
                Transition(State::applying())
            }
            Event::Send { .. } => refuse(context, ErrorKind::Exhausted),
            _ => Super,
        }
    }

    #[superstate(superstate = "any")]
    fn unfinished(&mut self, event: &Event) -> Outcome<State> {
        match event {
            Event::Fail { failure, rollback } => {
                self.failure = Some(failure.clone());
                self.rollback.clone_from(rollback);
                Transition(State::failed())
            }
            Event::Abort { reason } => {
                self.reason.clone_from(reason);
                Transition(State::aborted())
            }
            _ => Super,
        }
    }

    #[state(superstate = "undoable")]
    fn done() -> Outcome<State> {
        Super
    }

    #[state(superstate = "undoable")]
    fn failed() -> Outcome<State> {
        Super
    }

    #[state(superstate = "undoable")]
    fn aborted() -> Outcome<State> {
        Super
    }

    #[superstate(superstate = "any")]
    fn undoable(&mut self, event: &Event) -> Outcome<State> {
        match event {
            Event::Recount { cursor } if (self.cursor..=self.sent).contains(cursor) => {
                (self.cursor, self.sent) = (*cursor, *cursor);
                Handled
            }
            Event::TakeBackPart { report } => {
                self.rollback.get_or_insert_default().follow_with(report);
                Handled
            }
            Event::RollBack { report, remains } => {
                self.rollback.get_or_insert_default().follow_with(report);
                if *remains && report.restored == 0 {
                    Handled
                } else {
                    Transition(State::rolled_back())
                }
            }
            _ => Super,
        }
    }

    #[state(superstate = "any")]
    fn rejected() -> Outcome<State> {
        Super
    }

    #[state(superstate = "any")]
    fn expired() -> Outcome<State> {
        Super
    }

    #[state(superstate = "undoable")]
    fn rolled_back() -> Outcome<State> {
        Super
    }

    /// statig drops an event that no state handles; here it becomes an error.
    #[superstate]
    fn any(context: &mut Refusal, event: &Event) -> Outcome<State> {
        match event {
            Event::Approve { .. } => refuse(context, ErrorKind::Forbidden),
            _ => refuse(context, ErrorKind::IllegalTransition),
        }
    }
}
