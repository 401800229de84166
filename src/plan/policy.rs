//! What an agent may do, and what must wait for a person. Every door asks here first.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::{Effect, Effects};
use super::error::{Error, ErrorKind, Result};
use super::step;

pub const APPROVAL: &str = "DUDDY_REQUIRE_APPROVAL";
pub const TOOL_ALLOW: &str = "COMFYUI_MCP_TOOL_ALLOW";
pub const TOOL_DENY: &str = "COMFYUI_MCP_TOOL_DENY";
pub const PRESET: &str = "COMFYUI_MCP_TOOL_PRESET";
pub const TOOL_MODE: &str = "COMFYUI_MCP_TOOL_MODE";
pub const ACTION_ALLOW: &str = "COMFYUI_MCP_TOOL_ACTION_ALLOW";
pub const STEP_ALLOW: &str = "DUDDY_STEP_ALLOW";
pub const VARIABLES: [&str; 7] =
    [APPROVAL, TOOL_ALLOW, TOOL_DENY, PRESET, TOOL_MODE, ACTION_ALLOW, STEP_ALLOW];

/// What waits with no setting made: all but these, so that a new effect waits until it is listed.
const HARMLESS: [Effect; 4] = [Effect::Edit, Effect::Delete, Effect::Run, Effect::Save];

pub const HOW_TO_GET_THE_KEY: &str = "Get it with `duddy key` on ComfyUI's machine, or from \
    Duddy's sidebar tab in a paired browser. Send it in the header `Duddy-Key`, or give it to \
    `duddy mcp` as DUDDY_KEY.";

/// Which plans wait for a person.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    waiting: Effects,
    /// Even one with no effect.
    every_plan: bool,
}

impl Approval {
    fn parse(setting: &str) -> Result<Self> {
        let unknown = |value: &str| {
            let known = Effect::ALL.map(|effect| effect.to_string()).join(", ");
            unreadable(APPROVAL, value, &format!("1, 0, auto, risky, or a list of {known}"))
        };
        let effect = |name: String| {
            Effect::ALL.into_iter().find(|it| it.to_string() == name).ok_or_else(|| unknown(&name))
        };
        Ok(match setting {
            "0" | "false" => Self::default(),
            "auto" => Self::all_but(&HARMLESS),
            "risky" => Self::all_but(&[Effect::Edit]),
            "1" | "true" | "manual" => Self { every_plan: true, ..Self::all_but(&[]) },
            list if words_of(list).is_empty() => return Err(unknown(list)),
            list => Self {
                waiting: words_of(list).into_iter().map(effect).collect::<Result<_>>()?,
                every_plan: false,
            },
        })
    }

    fn all_but(free: &[Effect]) -> Self {
        let waiting = Effect::ALL.into_iter().filter(|effect| !free.contains(effect)).collect();
        Self { waiting, every_plan: false }
    }

    pub fn gates(&self, effects: &Effects) -> bool {
        self.every_plan || !self.waiting.is_disjoint(effects)
    }

    pub fn waiting(&self) -> &Effects {
        &self.waiting
    }

    /// The mode as it is reported. In `auto`, whatever else waits, some edits of the canvas do not.
    pub fn mode(&self) -> &'static str {
        if self.every_plan || self.waiting.contains(&Effect::Edit) {
            "manual"
        } else if *self == Self::all_but(&[Effect::Edit]) {
            "risky"
        } else {
            "auto"
        }
    }
}

/// The server's rules and any that a client added. A call must pass them all, so adding rules
/// can only tighten.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    approval: Approval,
    compact: bool,
    lacks_key: bool,
    rules: Vec<Rule>,
}

/// What a policy says of effects. A plan keeps its proposer's, for steps that are checked again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    approval: Approval,
    allows: Effects,
}

impl From<Terms> for Policy {
    fn from(Terms { approval, allows }: Terms) -> Self {
        Self { approval, rules: vec![Rule::AllowEffects(allows)], ..Self::default() }
    }
}

#[derive(Clone, Debug)]
enum Rule {
    AllowEffects(Effects),
    AllowTools(BTreeSet<String>),
    DenyTools(BTreeSet<String>),
    AllowActions(BTreeSet<(String, String)>),
    AllowSteps(BTreeSet<String>),
    Preset { name: &'static str, allows: &'static [Effect] },
}

impl Policy {
    /// The error names the variable that cannot be read.
    pub fn read(setting: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let unless_set = if word(&setting, APPROVAL).is_some() { "0" } else { "auto" };
        Self { approval: Approval::parse(unless_set)?, ..Self::default() }.tightened(setting)
    }

    pub fn with_approval(self, approval: Approval) -> Self {
        Self { approval, ..self }
    }

    pub fn tightened(mut self, setting: impl Fn(&str) -> Option<String>) -> Result<Self> {
        if let Some(asked) = word(&setting, APPROVAL) {
            let Approval { waiting, every_plan } = Approval::parse(&asked)?;
            self.approval.waiting.extend(waiting);
            self.approval.every_plan |= every_plan;
        }
        self.compact |= match word(&setting, TOOL_MODE).as_deref() {
            None | Some("full") => false,
            Some("compact") => true,
            Some(other) => return Err(unreadable(TOOL_MODE, other, "compact or full")),
        };
        self.rules.extend(match word(&setting, PRESET).as_deref() {
            None | Some("full") => None,
            Some("readonly") => Some(Rule::Preset { name: "readonly", allows: &[] }),
            Some("safe") => {
                Some(Rule::Preset { name: "safe", allows: &[Effect::Edit, Effect::Delete] })
            }
            Some(other) => return Err(unreadable(PRESET, other, "readonly or safe")),
        });
        if let Some(list) = word(&setting, TOOL_DENY) {
            self.rules.push(Rule::DenyTools(names(TOOL_DENY, &list)?));
        }
        // An allowlist that is set to nothing could mean all or none, so it is an error.
        if let Some(list) = setting(TOOL_ALLOW) {
            self.rules.push(Rule::AllowTools(names(TOOL_ALLOW, &list)?));
        }
        if let Some(list) = setting(STEP_ALLOW) {
            self.rules.push(Rule::AllowSteps(names(STEP_ALLOW, &list)?));
        }
        if let Some(list) = setting(ACTION_ALLOW) {
            let pairs = list.split(',').map(action_rule).collect::<Result<_>>()?;
            self.rules.push(Rule::AllowActions(pairs));
        }
        Ok(self)
    }

    /// Refuses a rule that names a kind of step which the engine does not have.
    pub fn check_kinds(&self, known: impl Iterator<Item = &'static str>) -> Result<()> {
        let known: Vec<_> = known.collect();
        let mut named = self
            .rules
            .iter()
            .filter_map(|rule| match rule {
                Rule::AllowSteps(kinds) => Some(kinds),
                _ => None,
            })
            .flatten();
        named.find(|kind| !known.contains(&kind.as_str())).map_or(Ok(()), |unknown| {
            Err(unreadable(STEP_ALLOW, unknown, &format!("any of {}", known.join(", "))))
        })
    }

    /// For a caller who may be a stranger: a proxy can make anyone look like this machine.
    #[must_use]
    pub fn without_key(self) -> Self {
        Self { lacks_key: true, ..self }
    }

    pub fn has_key(&self) -> bool {
        !self.lacks_key
    }

    pub fn approval(&self) -> &Approval {
        &self.approval
    }

    pub fn terms(&self) -> Terms {
        let allows = Effect::ALL.into_iter().filter(|it| self.check_effects(&[*it].into()).is_ok());
        Terms { approval: self.approval.clone(), allows: allows.collect() }
    }

    pub fn is_compact(&self) -> bool {
        self.compact
    }

    /// A tool that only lacks the key is listed, so that calling it tells how to get one.
    pub fn lists(&self, tool: &str) -> bool {
        self.check_rules_for_call(tool, None).is_ok()
    }

    /// `action` is the call's `action` argument, exactly as it came.
    pub fn check_call(&self, tool: &str, action: Option<&Value>) -> Result<()> {
        self.check_rules_for_call(tool, action)?;
        if tool == "node_pack" { self.check_key("The tool node_pack") } else { Ok(()) }
    }

    fn check_rules_for_call(&self, tool: &str, action: Option<&Value>) -> Result<()> {
        self.check(|rule| match (rule, action) {
            (Rule::DenyTools(tools), _) if tools.contains(tool) => {
                Some(format!("The tool {tool} is denied by {TOOL_DENY}"))
            }
            (Rule::AllowTools(tools), _) if !tools.contains(tool) => {
                Some(format!("The tool {tool} is not listed in {TOOL_ALLOW}"))
            }
            (Rule::AllowActions(_), None | Some(Value::Null)) => None,
            (Rule::AllowActions(pairs), Some(Value::String(action))) => {
                let listed = pairs.contains(&(tool.to_owned(), action.clone()));
                (!listed).then(|| format!("\"{tool}:{action}\" is not listed in {ACTION_ALLOW}"))
            }
            (Rule::AllowActions(_), Some(_)) => {
                Some(format!("An action that is not a string is refused under {ACTION_ALLOW}"))
            }
            _ => None,
        })
    }

    pub fn check_step(&self, kind: &str, args: &Value) -> Result<()> {
        self.check(|rule| match rule {
            Rule::AllowSteps(kinds) if !kinds.contains(kind) => {
                Some(format!("The step kind {kind} is not listed in {STEP_ALLOW}"))
            }
            _ => None,
        })?;
        step::wrapped_tool(kind).map_or(Ok(()), |tool| self.check_call(tool, args.get("action")))
    }

    pub fn check_effects(&self, effects: &Effects) -> Result<()> {
        self.check(|rule| match rule {
            Rule::AllowEffects(allows) => effects.difference(allows).next().map(|effect| {
                format!("The effect \"{effect}\" is not allowed to whoever proposed the plan")
            }),
            Rule::Preset { name, allows } => effects
                .iter()
                .find(|effect| !allows.contains(effect))
                .map(|effect| format!("The effect \"{effect}\" is not allowed by {PRESET}={name}")),
            _ => None,
        })?;
        let guarded = effects.iter().find(|effect| effect.needs_key());
        guarded.map_or(Ok(()), |effect| self.check_key(&format!("The effect \"{effect}\"")))
    }

    pub fn check_key(&self, subject: &str) -> Result<()> {
        if self.has_key() {
            return Ok(());
        }
        Err(ErrorKind::Unauthorized
            .because(format!("{subject} needs Duddy's agent key. {HOW_TO_GET_THE_KEY}")))
    }

    fn check(&self, objection: impl Fn(&Rule) -> Option<String>) -> Result<()> {
        self.rules.iter().find_map(objection).map_or(Ok(()), |objection| {
            Err(ErrorKind::Forbidden.because(format!(
                "{objection}. Tell the person; only whoever runs Duddy can change that."
            )))
        })
    }
}

/// A setting that is one word: in any letter case, and unset if it is blank.
pub fn word(setting: impl Fn(&str) -> Option<String>, name: &str) -> Option<String> {
    setting(name).map(|value| value.trim().to_ascii_lowercase()).filter(|value| !value.is_empty())
}

pub fn unreadable(name: &str, value: &str, expected: &str) -> Error {
    ErrorKind::InvalidRequest
        .because(format!("{name} holds \"{value}\", which cannot be read. Use {expected}."))
}

fn names(variable: &str, list: &str) -> Result<BTreeSet<String>> {
    let names = words_of(list);
    if names.is_empty() || !names.iter().all(|name| is_name(name)) {
        return Err(unreadable(variable, list, "exact names with commas between, or unset it"));
    }
    Ok(names)
}

fn words_of(list: &str) -> BTreeSet<String> {
    let words = list.split([',', ' ', '\t', '\r', '\n']).filter(|word| !word.is_empty());
    words.map(str::to_ascii_lowercase).collect()
}

fn action_rule(rule: &str) -> Result<(String, String)> {
    match rule.trim().split_once(':') {
        Some((tool, action)) if is_name(tool) && is_name(action) => {
            Ok((tool.to_owned(), action.to_owned()))
        }
        _ => Err(unreadable(
            ACTION_ALLOW,
            rule,
            "exact lower-case tool:action pairs with commas between, such as node_pack:read",
        )),
    }
}

/// `[a-z_][a-z0-9_]*`
fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}
