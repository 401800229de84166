//! What an agent submits.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::{Error, ErrorKind, Result};
use super::id::WorkflowHandle;
use super::review::Pace;
use super::step::{Step, invalid};
use super::{lenient, limits};

pub const MOST_STEPS: usize = 5000;
const LONGEST_NAME: usize = 500;
const LONGEST_PROSE: usize = 8000;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Proposal {
    pub title: String,
    pub steps: Vec<Step>,
    pub summary: Option<String>,
    pub notes: Option<String>,
    /// Absent: the pace that the person chose.
    pub pace: Option<Pace>,
    pub on_failure: OnFailure,
    /// A page's id or label.
    pub page: Option<String>,
    pub workflow: Option<WorkflowHandle>,
    #[serde(skip)]
    pub request_id: Option<String>,
    /// Made from a whole workflow: a missing model is a warning, since people download it next.
    pub imported: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    /// But not after a failure that is an answer, such as a traceback.
    #[default]
    Rollback,
    /// What `rollback` means where it is given.
    RollbackAlways,
    Keep,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum WrittenOnFailure {
    Rollback,
    Keep,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    title: String,
    steps: Value,
    summary: Option<String>,
    notes: Option<Notes>,
    pace: Option<Pace>,
    on_failure: Option<WrittenOnFailure>,
    page: Option<String>,
    workflow: Option<WorkflowHandle>,
    request_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a text or a list of texts")]
enum Notes {
    Text(String),
    Lines(Vec<String>),
}

impl Proposal {
    pub fn one_step(title: impl Into<String>, step: Step) -> Self {
        Self { title: title.into(), steps: vec![step], ..Self::default() }
    }

    pub fn parse(written: Value) -> Result<Self> {
        if !written.is_object() {
            return Err(malformed("it is not an object".into()));
        }
        let written: Written = lenient::parse(written).map_err(malformed)?;
        // Some clients fill every optional field with an empty text.
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        Ok(Self {
            title: written.title,
            steps: parse_steps(written.steps)?,
            summary: given(written.summary),
            notes: given(written.notes.map(|notes| match notes {
                Notes::Text(text) => text,
                Notes::Lines(lines) => lines.join("\n"),
            })),
            pace: written.pace,
            on_failure: match written.on_failure {
                None => OnFailure::Rollback,
                Some(WrittenOnFailure::Rollback) => OnFailure::RollbackAlways,
                Some(WrittenOnFailure::Keep) => OnFailure::Keep,
            },
            page: given(written.page),
            workflow: written.workflow.filter(|handle| !handle.as_str().is_empty()),
            request_id: given(written.request_id),
            imported: false,
        })
    }

    /// For proposals however they were made.
    pub fn check_limits(&self) -> Result<()> {
        check_step_count(self.steps.len())?;
        if self.title.trim().is_empty() {
            return Err(malformed("`title` is empty".into()));
        }
        let texts = [
            ("title", Some(self.title.as_str()), LONGEST_NAME),
            ("request_id", self.request_id.as_deref(), LONGEST_NAME),
            ("page", self.page.as_deref(), LONGEST_NAME),
            ("summary", self.summary.as_deref(), LONGEST_PROSE),
            ("notes", self.notes.as_deref(), LONGEST_PROSE),
        ];
        let within = |(field, text, most)| lenient::within(field, text, most);
        texts.into_iter().try_for_each(within).map_err(malformed)
    }
}

/// A list of steps, or the JSON text of one.
pub fn parse_steps(written: Value) -> Result<Vec<Step>> {
    let written = match written {
        Value::String(text) => serde_json::from_str(lenient::without_bom(&text))
            .map_err(|error| malformed(format!("`steps` is text, but not JSON ({error})")))?,
        other => other,
    };
    let Value::Array(written) = written else {
        return Err(malformed("`steps` is not a list".into()));
    };
    check_step_count(written.len())?;
    let (mut steps, mut problems) = (Vec::new(), Vec::new());
    for (index, step) in written.into_iter().enumerate() {
        let bounded = |step: Step| {
            let arguments = step.args.as_object().into_iter().flatten();
            limits::check_arguments(arguments).map_err(|cause| invalid(index, cause))?;
            Ok(step)
        };
        match Step::parse(index, step).and_then(bounded) {
            Ok(step) => steps.push(step),
            Err(problem) => problems.push(problem),
        }
    }
    if problems.is_empty() { Ok(steps) } else { Err(Error::invalid_steps(problems)) }
}

fn check_step_count(count: usize) -> Result<()> {
    match count {
        0 => Err(malformed("`steps` is empty".into())),
        1..=MOST_STEPS => Ok(()),
        _ => Err(ErrorKind::TooLarge.because(format!(
            "The plan has {count} steps, and {MOST_STEPS} is the limit. Split it into several."
        ))),
    }
}

fn malformed(cause: String) -> Error {
    ErrorKind::InvalidRequest.because(format!(
        "The proposal cannot be read: {cause}. Send {{title, steps: [{{kind, args}}, …]}}."
    ))
}
