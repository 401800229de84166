//! How large an input may be, judged before it is turned into something larger.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::error::{ErrorKind, Result};

/// A tree takes up to a hundred times the memory of its JSON. A saved node has about a hundred values.
pub const MOST_VALUES: usize = 200_000;
/// What a list or an object counts as beside its contents, since it takes that much more memory.
const CONTAINER: usize = 3;
/// Of a name, a path, a pattern or a query.
pub const LONGEST_WORD: usize = 2000;
/// Of the items in one argument, such as a list of nodes.
pub const LONGEST_LIST: usize = 10_000;

/// A value, in `widgets`, in `args`, in `steps`, in a compact call, and each may come as text.
const DEEPEST_QUOTING: u8 = 8;
/// The arguments that are a file's text, however much they look like JSON.
const FILE_TEXTS: [&str; 2] = ["content", "patch"];
/// The arguments that may be long: what is written somewhere, and what is read again further in.
const LONG_ARGUMENTS: [&str; 15] = [
    "args",
    "content",
    "description",
    "message",
    "notes",
    "patch",
    "properties",
    "reason",
    "steps",
    "summary",
    "sweep",
    "text",
    "value",
    "widgets",
    "workflow",
];

/// Counts the values in `json` without building any. Whether it is well-formed is not judged.
pub fn check_json(json: &str, most: usize) -> Result<()> {
    let mut left = most;
    // Nothing counts for more than `[]` does in two bytes.
    if json.len() * CONTAINER >= 2 * most {
        count(json, &mut left, DEEPEST_QUOTING);
    }
    if left > 0 {
        return Ok(());
    }
    Err(ErrorKind::TooLarge.because(format!(
        "This JSON holds {most} values or more, which is the limit. Send less at once."
    )))
}

/// The arguments of a tool or a step.
pub fn check_arguments<'a>(
    arguments: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> std::result::Result<(), String> {
    for (name, value) in arguments {
        if is_long(name) {
            return Err(format!("an argument's name may hold {LONGEST_WORD} characters at most"));
        } else if !LONG_ARGUMENTS.contains(&name.as_str()) {
            check_short(value).map_err(|limit| format!("`{name}` may hold {limit} at most"))?;
        } else if value.as_object().is_some_and(|named| named.keys().any(|name| is_long(name))) {
            return Err(format!("a name in `{name}` may hold {LONGEST_WORD} characters at most"));
        }
    }
    Ok(())
}

fn check_short(value: &Value) -> std::result::Result<(), String> {
    match value {
        // Some clients send a list as its text.
        Value::String(text) if is_long(text) => match serde_json::from_str(text) {
            Ok(list @ Value::Array(_)) => check_short(&list),
            _ => Err(format!("{LONGEST_WORD} characters")),
        },
        Value::Array(items) if items.len() > LONGEST_LIST => Err(format!("{LONGEST_LIST} items")),
        Value::Array(items) => items.iter().try_for_each(check_short),
        Value::Object(fields) => fields.values().try_for_each(check_short),
        _ => Ok(()),
    }
}

fn is_long(text: &str) -> bool {
    text.chars().nth(LONGEST_WORD).is_some()
}

/// Takes one from `left` for each value, and stops at none.
fn count(json: &str, left: &mut usize, quoting: u8) {
    let json = json.trim_start_matches('\u{feff}');
    let counter = Counter { left, quoting };
    let reached = counter.deserialize(&mut serde_json::Deserializer::from_str(json));
    // Readers that forgive comments and trailing commas go on where this one stopped.
    if let Err(error) = reached {
        let unread = json.split_inclusive('\n').skip(error.line().saturating_sub(1));
        let separators = unread
            .map(|line| line.matches(',').count() + CONTAINER * line.matches(['[', '{']).count());
        *left = left.saturating_sub(separators.sum());
    }
}

struct Counter<'a> {
    left: &'a mut usize,
    /// How many more times a text may turn out to be JSON.
    quoting: u8,
}

impl<'de> DeserializeSeed<'de> for Counter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> std::result::Result<(), D::Error> {
        *self.left = self.left.checked_sub(1).ok_or_else(|| D::Error::custom("too many"))?;
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Counter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        *self.left = self.left.saturating_sub(CONTAINER - 1);
        while items.next_element_seed(Counter { left: self.left, quoting: self.quoting })?.is_some()
        {
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> std::result::Result<(), A::Error> {
        *self.left = self.left.saturating_sub(CONTAINER - 1);
        while let Some(name) = fields.next_key::<String>()? {
            let quoting = if FILE_TEXTS.contains(&name.as_str()) { 0 } else { self.quoting };
            fields.next_value_seed(Counter { left: self.left, quoting })?;
        }
        Ok(())
    }

    /// JSON text is taken for what it spells, so it counts as that.
    fn visit_str<E>(self, text: &str) -> std::result::Result<(), E> {
        let start = text.trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
        if self.quoting > 0 && start.starts_with(['[', '{', '"', '/']) {
            count(text, self.left, self.quoting - 1);
        }
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> std::result::Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> std::result::Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> std::result::Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> std::result::Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> std::result::Result<(), E> {
        Ok(())
    }
}
