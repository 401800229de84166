//! What the agent is told of a run. Every text in it has been masked and shortened.

use serde::Serialize;

use crate::canvas::secret::is_secret_name;
use crate::comfyui::lines::{
    Complaint, Ending, Message, OutputFile, Outputs, Prompt, Refusal, Shown,
};
use crate::comfyui::secrets::Secrets;
use crate::comfyui::shortened;

const PICTURES: &[&str] = &[
    ".png", ".jpg", ".jpeg", ".webp", ".gif", ".avif", ".bmp", ".tiff", ".mp4", ".webm", ".mov",
    ".mkv",
];
const LONGEST_NAME: usize = 80;
const LONGEST_MESSAGE: usize = 1000;
const LONGEST_DETAIL: usize = 300;
const TRACEBACK_FRAMES: usize = 4;
const MOST_PROBLEMS: usize = 12;
const MOST_OUTPUTS: usize = 24;
/// Shared between the texts that a run shows.
const OUTPUT_CHARACTERS: usize = 4000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    #[default]
    Idle,
    Queued,
    Running,
    Success,
    Error,
    Interrupted,
}

impl RunState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Success | Self::Error | Self::Interrupted)
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct RunStatus {
    pub state: RunState,
    /// A run that ComfyUI refused has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_id: Option<String>,
    /// 1 for the run that is next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_position: Option<usize>,
    /// The node that is running, or at which the run stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<Node>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<RunProgress>,
    /// Until the running node has done its steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eta_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elapsed_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// What ComfyUI's checks found. If the run was queued all the same, it skips those outputs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<Output>,
    /// Which lists were cut, and where the rest is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub truncated: Vec<String>,
    /// How many runs are under way or queued, by anyone.
    pub queue_remaining: usize,
    /// It left the queue and no ending was heard: it was cancelled, or the news was lost.
    #[serde(skip)]
    pub(in crate::comfyui) left_unseen: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Node {
    pub id: String,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub node_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RunProgress {
    pub step: u64,
    pub total: u64,
    pub nodes_done: usize,
    pub nodes_total: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// The exception's class, or `refused`.
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
    /// The last frames.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub traceback: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub node: Node,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    pub message: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Output {
    File {
        node_id: String,
        #[serde(flatten)]
        file: OutputFile,
    },
    Text {
        node_id: String,
        text: String,
        /// ComfyUI lists a bare text by characters, just as it does a list of single digits.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        listed_by_characters: bool,
    },
}

impl Output {
    pub fn node_id(&self) -> &str {
        let (Self::File { node_id, .. } | Self::Text { node_id, .. }) = self;
        node_id
    }

    fn is_saved(&self) -> bool {
        matches!(self, Self::File { file, .. } if file.folder == "output")
    }

    /// For showing: a saved file, then a preview, then a text.
    pub fn worth(&self) -> impl Ord + use<> {
        (self.is_saved(), matches!(self, Self::File { .. }))
    }
}

impl Node {
    pub fn of(id: &str, prompt: &Prompt) -> Self {
        let node = prompt.get(id);
        let node_type = node.and_then(|node| node.class_type.as_deref());
        let title = node.and_then(|node| node.meta.as_ref()?.title.as_deref());
        let short = |name| shortened(name, LONGEST_NAME);
        Self { id: short(id), node_type: node_type.map(short), title: title.map(short) }
    }
}

impl RunStatus {
    /// The outputs that a preview can be made of.
    pub fn pictures(&self) -> impl Iterator<Item = &OutputFile> {
        let files = self.outputs.iter().filter_map(|output| match output {
            Output::File { file, .. } => Some(file),
            Output::Text { .. } => None,
        });
        files.filter(|file| PICTURES.iter().any(|it| file.filename.to_lowercase().ends_with(it)))
    }

    pub fn of(id: &str, state: RunState) -> Self {
        Self { prompt_id: Some(id.to_owned()), state, ..Self::default() }
    }

    pub(super) fn refused(refusal: &Refusal, prompt: &Prompt, secrets: &Secrets) -> Self {
        let all = refusal.node_errors.iter().flat_map(|(id, node)| {
            node.errors.iter().map(move |complaint| (id, &node.class_type, complaint))
        });
        let problem = |(id, node_type, complaint): (&String, &Option<String>, &Complaint)| {
            let input = complaint.extra_info.input_name.as_deref();
            let details = if input.is_some_and(is_secret_name) { "" } else { &complaint.details };
            Problem {
                node: Node { node_type: node_type.clone(), ..Node::of(id, prompt) },
                input: input.map(|name| shortened(name, LONGEST_NAME)),
                message: sentence(&complaint.message, details, secrets),
            }
        };
        let error = refusal.error.as_ref().map(|error| {
            // With errors by node, these details only repeat them, values and all.
            let details = if refusal.node_errors.is_empty() { &error.details } else { "" };
            let message = sentence(&error.message, details, secrets);
            Failure { kind: "refused".into(), message, traceback: Vec::new() }
        });
        let count = all.clone().count();
        let cut = format!("{MOST_PROBLEMS} of {count} problems; duddy_get_logs has them all.");
        Self {
            state: RunState::Error,
            error,
            problems: all.take(MOST_PROBLEMS).map(problem).collect(),
            truncated: Vec::from_iter((count > MOST_PROBLEMS).then_some(cut)),
            ..Self::default()
        }
    }

    pub(super) fn ended(
        id: &str,
        prompt: &Prompt,
        ending: Option<Ending>,
        outputs: Outputs,
        secrets: &mut Secrets,
    ) -> Self {
        let completed = ending.as_ref().is_some_and(|ending| ending.completed);
        let mut status = Self::of(id, if completed { RunState::Success } else { RunState::Error });
        for (event, message) in ending.into_iter().flat_map(|ending| ending.messages) {
            secrets.learn_inputs(&message.current_inputs);
            match event.as_str() {
                "execution_error" => status.error = Some(Failure::of(&message, secrets)),
                "execution_interrupted" => status.state = RunState::Interrupted,
                _ => continue,
            }
            let node = |id: String| Node { node_type: message.node_type, ..Node::of(&id, prompt) };
            status.node = message.node_id.map(node);
        }
        for (node_id, shown) in outputs {
            shown.into_values().for_each(|it| gather(&node_id, it, secrets, &mut status.outputs));
        }
        status.outputs.sort_by_key(|output| !output.is_saved());
        if status.outputs.len() > MOST_OUTPUTS {
            let count = status.outputs.len();
            status.truncated.push(format!("{MOST_OUTPUTS} of {count} outputs; see /history/{id}."));
            status.outputs.truncate(MOST_OUTPUTS);
            status.outputs.shrink_to_fit();
        }
        let texts = status.outputs.iter_mut().filter_map(|output| match output {
            Output::Text { text, .. } => Some(text),
            Output::File { .. } => None,
        });
        let texts: Vec<_> = texts.collect();
        let share = OUTPUT_CHARACTERS / texts.len().max(1);
        if texts.iter().any(|text| text.chars().nth(share).is_some()) {
            status.truncated.push(format!("Texts of over {share} characters; see /history/{id}."));
        }
        texts.into_iter().for_each(|text| *text = shortened(text, share));
        status
    }
}

impl Failure {
    fn of(error: &Message, secrets: &Secrets) -> Self {
        let tail = &error.traceback[error.traceback.len().saturating_sub(TRACEBACK_FRAMES)..];
        let frame = |frame: &String| {
            let lines = frame.lines().map(str::trim);
            let unmarked = lines.filter(|line| !line.chars().all(|c| "^~".contains(c)));
            shortened(&secrets.mask(&Vec::from_iter(unmarked).join(": ")), LONGEST_DETAIL)
        };
        Self {
            kind: shortened(&error.exception_type, LONGEST_NAME),
            message: shortened(secrets.mask(&error.exception_message).trim(), LONGEST_MESSAGE),
            traceback: tail.iter().map(frame).collect(),
        }
    }
}

fn sentence(message: &str, details: &str, secrets: &Secrets) -> String {
    let text = match details {
        "" => message.to_owned(),
        _ => format!("{}: {details}", message.trim_end_matches('.')),
    };
    shortened(&secrets.mask(&text), LONGEST_DETAIL)
}

fn gather(node: &str, shown: Shown, secrets: &Secrets, outputs: &mut Vec<Output>) {
    let masked = |text: &str, listed_by_characters| Output::Text {
        node_id: node.to_owned(),
        text: secrets.mask(text),
        listed_by_characters,
    };
    match shown {
        Shown::File(file) => outputs.push(Output::File { node_id: node.to_owned(), file }),
        Shown::Text(text) => outputs.push(masked(&text, false)),
        Shown::List(items) => match spelled_out(&items) {
            Some(text) => outputs.push(masked(&text, true)),
            None => items.into_iter().for_each(|it| gather(node, it, secrets, outputs)),
        },
        Shown::Other(_) => {}
    }
}

/// Joins a list of single characters. Apart, they could not be masked.
fn spelled_out(items: &[Shown]) -> Option<String> {
    let characters = items.iter().map(|item| match item {
        Shown::Text(text) => text.parse::<char>().ok(),
        _ => None,
    });
    characters.collect::<Option<_>>().filter(|_| items.len() > 1)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The status of a run whose one node has shown this.
    fn status(shown: Value) -> Value {
        let mut secrets = Secrets::default();
        secrets.learn_inputs(&json!({"api_key": ["open-sesame"]}));
        let outputs = serde_json::from_value(json!({"1": {"text": shown}})).unwrap();
        json!(RunStatus::ended("run", &Prompt::new(), None, outputs, &mut secrets))
    }

    #[test]
    fn a_text_that_was_listed_by_characters_is_whole_again_and_masked() {
        for (shown, told) in
            [("768", "768"), ("猫 512x768", "猫 512x768"), ("open-sesame", "<redacted>")]
        {
            assert_eq!(
                status(json!(Vec::from_iter(shown.chars())))["outputs"],
                json!([{"node_id": "1", "text": told, "listed_by_characters": true}])
            );
        }
    }

    #[test]
    fn other_lists_of_texts_stay_apart() {
        for texts in [&["7"][..], &["a", " ", "cat"]] {
            let apart = texts.iter().map(|text| json!({"node_id": "1", "text": text}));
            assert_eq!(status(json!(texts))["outputs"], Value::from_iter(apart));
        }
    }

    #[test]
    fn a_text_that_is_cut_says_where_the_rest_is() {
        let cut = |length| status(json!(["a cat", "猫".repeat(length)]))["truncated"].take();
        assert_eq!(cut(2000), Value::Null);
        assert_eq!(cut(2001), json!(["Texts of over 2000 characters; see /history/run."]));
    }
}
