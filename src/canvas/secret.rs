//! Which texts are secrets, and the markers that stand in for values that are withheld.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub const REDACTED: &str = "<redacted>";
pub const TRUNCATED: &str = "<truncated>";
pub const UNSUPPORTED: &str = "<unsupported>";

/// The page's own file, so that the two cannot disagree.
const PATTERNS: &str = include_str!("../../frontend/graph/secret-patterns.ts");

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| pattern("SECRET_NAME"));
static KEY_SHAPE: LazyLock<Regex> = LazyLock::new(|| pattern("KEY_SHAPE"));
static TEXTLESS_TYPE: LazyLock<Regex> = LazyLock::new(|| pattern("TEXTLESS_TYPE"));

fn pattern(name: &str) -> Regex {
    let literal =
        PATTERNS.split_once(&format!("const {name} =")).and_then(|(_, it)| it.split('/').nth(1));
    Regex::new(literal.expect("the file has each pattern")).expect("tests compile each pattern")
}

/// Whether a text under this name is a secret.
pub fn is_secret_name(name: &str) -> bool {
    SECRET_NAME.is_match(&format!(" {} ", words(name).join(" ")))
}

pub fn may_carry_text(slot_type: &str) -> bool {
    !TEXTLESS_TYPE.is_match(slot_type)
}

/// Where `text` has the key of a well-known service.
pub fn keys_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    KEY_SHAPE.captures_iter(text).filter_map(|found| Some(found.get(2)?.range()))
}

pub fn without_keys(text: &str) -> Cow<'_, str> {
    KEY_SHAPE.replace_all(text, format!("${{1}}{REDACTED}"))
}

/// Withholds each text in `value` that holds a key, is under a secret name at any depth, or that
/// `also` picks.
pub fn redact(value: &mut Value, also: &dyn Fn(&str) -> bool) {
    match value {
        Value::String(text) if also(text) || KEY_SHAPE.is_match(text) => *text = REDACTED.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, also)),
        Value::Object(fields) => {
            for (name, field) in fields {
                redact(field, if is_secret_name(name) { &|_| true } else { also });
            }
        }
        _ => {}
    }
}

/// The words of an identifier or a sentence, in lower case: `VAEDecode` has two.
pub fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in text.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()) {
        let mut start = 0;
        let mut chars = part.char_indices().peekable();
        let mut before = None::<char>;
        while let Some((at, this)) = chars.next() {
            let lower_follows = chars.peek().is_some_and(|(_, next)| next.is_lowercase());
            let starts_a_word = before.is_some_and(|before| {
                before.is_numeric() != this.is_numeric()
                    || this.is_uppercase() && (before.is_lowercase() || lower_follows)
            });
            if starts_a_word {
                words.push(part[start..at].to_lowercase());
                start = at;
            }
            before = Some(this);
        }
        words.push(part[start..].to_lowercase());
    }
    words
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    /// `tests/browser/secrets.spec.ts` holds the page to the same.
    #[derive(Deserialize)]
    struct Vectors {
        secret_names: Vec<String>,
        plain_names: Vec<String>,
        masked: Vec<(String, String)>,
        plain_texts: Vec<String>,
    }

    #[test]
    fn secrets_are_told_by_their_names_and_shapes() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/secrets.json");
        let vectors: Vectors = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        vectors.secret_names.iter().for_each(|name| assert!(is_secret_name(name), "{name}"));
        vectors.plain_names.iter().for_each(|name| assert!(!is_secret_name(name), "{name}"));
        vectors.masked.iter().for_each(|(text, masked)| assert_eq!(without_keys(text), *masked));
        vectors.plain_texts.iter().for_each(|text| assert_eq!(without_keys(text), *text));
        assert!(may_carry_text("API_KEY") && !may_carry_text("IMAGE"));
    }
}
