//! What a kind of step must say of itself, and what it is given to work with.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::canvas::aim::Steering;
use crate::canvas::price::PaidNode;
use crate::canvas::problem::{Problem, ProblemKind};
use crate::comfyui::files::Lack;
use crate::engine::Engine;
use crate::engine::claims::{Claim, Resource};
use crate::engine::page::pages::PageKey;
use crate::engine::page::sight::Sight;
use crate::engine::results::Outcome;
use crate::fetch::Remote;
use crate::packs;
use crate::plan::change::{Change, Effect, FileChange, HostChange, Scope, What};
use crate::plan::error::{Error, ErrorKind};
use crate::plan::id::{PlanId, WorkflowHandle};
use crate::plan::outcome::Failure;
use crate::plan::review::Fraction;
use crate::plan::step::invalid;

/// A step that is ready to apply, with all that it expects to find. It is stored while its plan
/// waits.
pub trait Kind: Serialize + DeserializeOwned {
    /// Its arguments and what it does, for the plan tool's description.
    const HELP: &str;
    /// Whether its plan is for one page and workflow.
    const ON_PAGE: bool = false;

    type Args: DeserializeOwned;

    /// Whether it changes what later steps will find, so that they are checked again after it.
    fn turns(_args: &Self::Args) -> bool {
        false
    }

    /// Changes nothing, and shows the trial all that `apply` will change.
    async fn prepare(args: &Self::Args, trial: &mut Trial<'_>) -> Result<Self, Refusal>;

    /// Given a plan's steps of this kind before any step is applied, so that a stale one fails whole.
    async fn check(_steps: Vec<&Self>, _engine: &Engine) -> Result<(), Failure> {
        Ok(())
    }

    async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback>;

    /// Whether it waits for its workflow to be shown, and takes the page's turn.
    fn needs_page(&self) -> bool {
        Self::ON_PAGE
    }

    /// The packs that nobody else may use while it is applied.
    fn packs(&self) -> Vec<Resource> {
        Vec::new()
    }

    /// Whether a rollback can go back past it, through what it added to its plan's remainder.
    fn can_be_undone(&self) -> bool {
        false
    }
}

/// One proposal's steps being prepared, in order.
pub struct Trial<'a> {
    pub engine: &'a Engine,
    pub sight: Option<&'a Sight>,
    pub step: usize,
    pub step_count: usize,
    /// The plan, if it is under way and its later steps are being checked again.
    pub plan: Option<&'a PlanId>,
    /// The step follows a turn, which may mend what is wrong with it now. It is prepared again then.
    pub is_foreseen: bool,
    /// What the steps so far will change on the host, or through another plan's undo.
    pub changes: Vec<Change>,
    /// The tools, with their actions, whose rules the plan must obey too.
    pub calls: Vec<(&'static str, &'static str)>,
    /// The paid nodes at each step that runs the graph.
    pub paid: BTreeMap<usize, Vec<PaidNode>>,
    pub steerings: BTreeMap<usize, Steering>,
    /// What its host has said of each download. A plan that is tried again does not ask twice.
    pub remotes: BTreeMap<usize, Remote>,
    /// The packs as the steps so far will leave them.
    pub files: Option<packs::Draft>,
}

pub enum Refusal {
    /// The other steps are still tried.
    Step(Problem),
    Plan(Error),
}

/// One step being applied.
pub struct Job<'a> {
    pub engine: &'a Engine,
    pub plan: &'a PlanId,
    pub place: Option<&'a (PageKey, WorkflowHandle)>,
    pub step: usize,
    pub cancellation: &'a CancellationToken,
    /// A step takes these out to give them up early, or to hold them longer.
    pub turn: &'a mut Option<Claim>,
    pub packs: Option<Claim>,
}

/// Why a step was not applied.
pub enum Setback {
    Stopped,
    /// The page shows another workflow. The step is tried again when it shows the plan's.
    NotShown,
    Failed {
        failure: Failure,
        outcome: Box<Outcome>,
        keeps_earlier: bool,
    },
}

impl Trial<'_> {
    pub fn show(&mut self, what: What) {
        self.changes.push(Change::new(self.step, what));
    }

    /// A change that is one line in the toast, which has words for `deed`.
    pub fn show_deed(&mut self, deed: &str, effect: Effect, subjects: &[String], sentence: &str) {
        let (deed, subjects, sentence) = (deed.into(), subjects.into(), sentence.into());
        self.show(What::Host(HostChange::Deed { deed, effect, subjects, sentence }));
    }

    /// To be shown with a step that runs that code. The plan's own writes are shown as its steps.
    pub async fn unseen_writes(&self, scope: Scope<'_>) -> Result<Vec<FileChange>, Error> {
        self.engine.unseen_writes(scope, self.plan).await
    }

    pub fn lacking(&self, Lack { message, hint }: Lack) -> Refusal {
        Refusal::Step(Problem::new(self.step, ProblemKind::InvalidValue, message).hint(hint))
    }

    pub fn invalid(&self, cause: impl Into<String>) -> Refusal {
        Refusal::Step(invalid(self.step, cause))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Plan(error)
    }
}

impl Job<'_> {
    /// For after any wait: nothing may start once the plan has been told to stop.
    pub fn check_not_stopped(&self) -> Result<(), Setback> {
        if self.cancellation.is_cancelled() { Err(Setback::Stopped) } else { Ok(()) }
    }

    /// For work that may be dropped at any point.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Setback> {
        self.cancellation.run_until_cancelled(work).await.ok_or(Setback::Stopped)
    }

    /// Tells the toast and the agent how far the step has come.
    pub fn report(&self, done: usize, total: usize) {
        self.report_fraction(Fraction {
            done: done as u64,
            total: total as u64,
            bytes_per_s: None,
        });
    }

    pub fn report_fraction(&self, fraction: Fraction) {
        let (shared, fraction) = (&self.engine.shared, Some(fraction));
        shared.edit(|state| state.amend(self.plan, |plan| plan.control.within_step = fraction));
    }
}

impl Setback {
    pub fn stale(message: impl Into<String>) -> Self {
        Failure::new(ProblemKind::Stale, message).into()
    }

    /// For a failure that is an answer, not a fault: the steps before it stay.
    pub fn keeping_earlier(self, outcome: Outcome) -> Self {
        match self {
            Self::Failed { failure, .. } => {
                Self::Failed { failure, outcome: outcome.into(), keeps_earlier: true }
            }
            other => other,
        }
    }
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Failed { failure, outcome: Box::default(), keeps_earlier: false }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        let kind = match error.kind {
            ErrorKind::Stale | ErrorKind::WrongState => ProblemKind::Stale,
            ErrorKind::FrontendTimeout => ProblemKind::FrontendTimeout,
            ErrorKind::NoFrontend => ProblemKind::Interrupted,
            _ => ProblemKind::StepFailed,
        };
        Failure::new(kind, error.message).into()
    }
}
