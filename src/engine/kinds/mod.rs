//! The kinds of step. Edits of the canvas go to the page in batches; each other kind is a file here.

pub(super) mod kind;
pub(super) mod rest;

use serde::{Deserialize, Serialize};

use self::kind::{Job, Kind, Refusal, Setback, Trial};
use self::rest::Rest;
use super::Engine;
use super::claims::Resource;
use super::results::Outcome;
use crate::canvas::edit::Edit;
use crate::canvas::nearest::nearest;
use crate::canvas::op::CanvasStep;
use crate::canvas::problem::Problem;
use crate::plan::lenient;
use crate::plan::outcome::Failure;
use crate::plan::step::{Step, invalid};

pub(super) mod download;
pub(super) mod install;
mod interrupt;
mod note;
mod open;
mod pack;
mod reload_page;
mod restart;
mod rollback;
mod run;
mod save;

kinds! {
    "execute" => Execute(run::Execute),
    "save_workflow" => SaveWorkflow(save::SaveWorkflow),
    "open_workflow" => OpenWorkflow(open::OpenWorkflow),
    "interrupt" => Interrupt(interrupt::Interrupt),
    "node_pack" => NodePack(pack::NodePack),
    "restart" => Restart(restart::Restart),
    "reload_page" => ReloadPage(reload_page::ReloadPage),
    "rollback" => Rollback(rollback::Rollback),
    "download_model" => DownloadModel(download::DownloadModel),
    "install_pack" => InstallPack(install::InstallPack),
    "note" => Note(note::Note),
}

pub fn names() -> impl Iterator<Item = &'static str> {
    Edit::KINDS.iter().copied().chain(HOST_KINDS.iter().map(|(name, _)| *name))
}

/// A line for each kind that is no edit.
pub fn help() -> String {
    HOST_KINDS.iter().flat_map(|(name, help)| ["\n- ", name, " ", help]).collect()
}

impl Action {
    pub fn needs_page(&self) -> bool {
        match self {
            Self::Canvas(_) | Self::LeftOut => true,
            Self::Host(step) => step.needs_page(),
            Self::Rest(_) => false,
        }
    }
}

/// Writes the two enums, and the matches that hand each call to its kind.
macro_rules! kinds {
    ($($name:literal => $variant:ident($kind:ty),)*) => {
        const HOST_KINDS: &[(&str, &str)] = &[$(($name, <$kind>::HELP)),*];

        /// A step whose arguments have been read.
        pub(super) enum Intent {
            Edit(Box<Edit>),
            $($variant(<$kind as Kind>::Args),)*
        }

        /// A step that is ready to apply.
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(super) enum Action {
            Canvas(CanvasStep),
            Host(HostAction),
            /// In the place of all the steps after a turn.
            Rest(Box<Rest>),
            /// By the person. It keeps its index, and is passed over.
            LeftOut,
        }

        #[derive(Serialize, Deserialize)]
        pub(super) enum HostAction {
            $(#[serde(rename = $name)] $variant($kind),)*
        }

        impl Intent {
            pub fn read(index: usize, Step { kind, args, .. }: &Step) -> Result<Self, Problem> {
                let refuse = |cause| invalid(index, cause);
                match kind.as_str() {
                    $($name => lenient::parse(args.clone()).map(Self::$variant).map_err(refuse),)*
                    kind if Edit::KINDS.contains(&kind) => {
                        Ok(Self::Edit(Box::new(Edit::parse(index, kind, args)?)))
                    }
                    kind => {
                        let cause = format!("`kind` is `{kind}`, which is no kind of step");
                        Err(refuse(cause).hint(nearest(kind, names())))
                    }
                }
            }

            pub fn is_on_page(&self) -> bool {
                match self {
                    Self::Edit(_) => true,
                    $(Self::$variant(_) => <$kind>::ON_PAGE,)*
                }
            }

            pub fn turns(&self) -> bool {
                match self {
                    Self::Edit(_) => false,
                    $(Self::$variant(args) => <$kind>::turns(args),)*
                }
            }

            /// `None` for an edit, which the simulation prepares.
            pub async fn prepare(&self, trial: &mut Trial<'_>) -> Result<Option<HostAction>, Refusal> {
                Ok(match self {
                    Self::Edit(_) => None,
                    $(Self::$variant(args) => {
                        Some(HostAction::$variant(<$kind>::prepare(args, trial).await?))
                    })*
                })
            }
        }

        impl Action {
            pub async fn check(actions: &[Self], engine: &Engine) -> Result<(), Failure> {
                $(
                    let steps = Vec::from_iter(actions.iter().filter_map(|action| match action {
                        Self::Host(HostAction::$variant(step)) => Some(step),
                        _ => None,
                    }));
                    if !steps.is_empty() {
                        <$kind>::check(steps, engine).await?;
                    }
                )*
                Ok(())
            }
        }

        impl HostAction {
            pub async fn apply(&self, job: &mut Job<'_>) -> Result<Outcome, Setback> {
                match self { $(Self::$variant(step) => step.apply(job).await,)* }
            }

            pub fn needs_page(&self) -> bool {
                match self { $(Self::$variant(step) => step.needs_page(),)* }
            }

            pub fn packs(&self) -> Vec<Resource> {
                match self { $(Self::$variant(step) => step.packs(),)* }
            }

            pub fn can_be_undone(&self) -> bool {
                match self { $(Self::$variant(step) => step.can_be_undone(),)* }
            }
        }
    };
}
use kinds;

/// What is wrong with a step's arguments, as far as can be told without trying it.
pub fn check_arguments(index: usize, step: &Step) -> Result<(), Problem> {
    Intent::read(index, step).map(drop)
}
