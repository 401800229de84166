//! The server's settings, from the environment and from `config.toml`. The environment wins.

use std::collections::HashMap;
use std::io::ErrorKind::NotFound;
use std::path::Path;
use std::time::Duration;

use toml_edit::{DocumentMut, Value};

use crate::fetch::{self, Hosts};
use crate::plan::error::{ErrorKind, Result};
use crate::plan::policy::{self, Policy, unreadable, word};

pub const FILE_NAME: &str = "config.toml";

const TRUST_LOCAL: &str = "DUDDY_TRUST_LOCAL";
const HISTORY: &str = "DUDDY_HISTORY";
const PLAN_TTL: &str = "DUDDY_PLAN_TTL";
const GIT_WRITES: &str = "COMFYUI_MCP_ALLOW_GIT_WRITES";

/// Every setting that the server reads.
pub fn names() -> impl Iterator<Item = &'static str> {
    policy::VARIABLES
        .into_iter()
        .chain([TRUST_LOCAL, HISTORY, PLAN_TTL, GIT_WRITES])
        .chain(fetch::VARIABLES)
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub policy: Policy,
    pub trust_local: bool,
    pub keep_history: bool,
    pub plan_ttl: Duration,
    pub git_writes: bool,
    pub hosts: Hosts,
}

/// Bytes that are not Unicode stay visible, so that the value is refused and not taken as unset.
pub fn from_environment(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

impl Settings {
    /// A value that cannot be read is an error that names it; nothing falls back to a default.
    pub fn load(data_dir: &Path, environment: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let path = data_dir.join(FILE_NAME);
        let file = read_file(&path).map_err(|cause| {
            ErrorKind::InvalidRequest.because(format!("{} cannot be read: {cause}", path.display()))
        })?;
        let setting = |name: &str| match (environment(name), file.get(name)) {
            // A blank variable must not switch off what the file asks for.
            (Some(blank), Some(stored)) if blank.trim().is_empty() => Some(stored.clone()),
            (set, stored) => set.or_else(|| stored.cloned()),
        };
        let switch = |name, default| match word(setting, name).as_deref() {
            None => Ok(default),
            Some("1" | "true" | "on") => Ok(true),
            Some("0" | "false" | "off") => Ok(false),
            Some(other) => Err(unreadable(name, other, "1 or on, 0 or off")),
        };
        let plan_ttl = match word(setting, PLAN_TTL) {
            None => 1800,
            Some(text) => text
                .parse::<std::num::NonZeroU32>()
                .map_err(|_| {
                    unreadable(PLAN_TTL, &text, "a whole number of seconds, such as 1800")
                })?
                .get(),
        };
        Ok(Self {
            policy: Policy::read(setting)?,
            trust_local: switch(TRUST_LOCAL, true)?,
            keep_history: switch(HISTORY, true)?,
            plan_ttl: Duration::from_secs(plan_ttl.into()),
            git_writes: switch(GIT_WRITES, false)?,
            hosts: Hosts::read(setting)
                .map_err(|cause| ErrorKind::InvalidRequest.because(cause))?,
        })
    }
}

fn read_file(path: &Path) -> std::result::Result<HashMap<&'static str, String>, String> {
    let text = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == NotFound => String::new(),
        other => other.map_err(|error| format!("{error}. Save it as UTF-8 text."))?,
    };
    let document: DocumentMut = text.parse().map_err(|error| format!("{error}"))?;
    let mut values = HashMap::new();
    for (key, item) in document.iter().filter(|(key, _)| !is_for_commands(key)) {
        let name = setting_name(key).ok_or_else(|| {
            let known = names().collect::<Vec<_>>().join(", ");
            format!("\"{key}\" is not a setting. The settings are {known}.")
        })?;
        let value = item.as_value().and_then(as_text).ok_or_else(|| {
            format!("{key} must be text, a whole number, true, false or a list of texts.")
        })?;
        if values.insert(name, value).is_some() {
            return Err(format!("{name} is set twice. Remove one."));
        }
    }
    Ok(values)
}

/// The variable that a key of the file stands for: its name in any case, `DUDDY_` optional.
pub fn setting_name(key: &str) -> Option<&'static str> {
    let key = key.to_ascii_uppercase();
    names().find(|name| *name == key || name.strip_prefix("DUDDY_") == Some(&key))
}

/// These tell a command where the server is, and mean nothing to the server itself.
fn is_for_commands(key: &str) -> bool {
    ["COMFY_URL", "DUDDY_KEY"].iter().any(|name| name.eq_ignore_ascii_case(key))
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.value().clone()),
        Value::Integer(number) => Some(number.value().to_string()),
        Value::Boolean(flag) => Some(flag.value().to_string()),
        Value::Array(items) => {
            Some(items.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.join(","))
        }
        _ => None,
    }
}
