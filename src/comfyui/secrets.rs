//! Keeps secrets out of what ComfyUI's errors and logs quote.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::Value;

use super::lines::Prompt;
use crate::canvas::secret::{REDACTED, is_secret_name, keys_in};

const MOST_KEPT: usize = 256;
/// Masking anything shorter would blot out ordinary words.
const SHORTEST_KNOWN: usize = 4;
const SHORTEST_LABELLED: usize = 8;
const LONGEST_LABEL: usize = 40;

/// The texts that runs were given under secret-like names. Not `Debug`.
#[derive(Default)]
pub struct Secrets(IndexSet<String>);

impl Secrets {
    /// A secret input that is fed by a link makes a secret of all the texts upstream.
    pub fn learn_prompt(&mut self, prompt: &Prompt) {
        let inputs = prompt.values().flat_map(|node| &node.inputs);
        let secret = inputs.filter(|(name, _)| is_secret_name(name));
        let (mut pending, mut seen) = (Vec::from_iter(secret.map(|(_, it)| it)), HashSet::new());
        while let Some(value) = pending.pop() {
            self.learn(value);
            let source = value.get(0).and_then(Value::as_str).filter(|id| seen.insert(*id));
            pending.extend(
                source.and_then(|id| prompt.get(id)).into_iter().flat_map(|it| it.inputs.values()),
            );
        }
    }

    /// From an error's `current_inputs`, which gives each input as a list of values.
    pub fn learn_inputs(&mut self, inputs: &Value) {
        let inputs = inputs.as_object().into_iter().flatten();
        for (_, values) in inputs.filter(|(name, _)| is_secret_name(name)) {
            values.as_array().into_iter().flatten().for_each(|value| self.learn(value));
        }
    }

    /// Replaces the known secrets, keys, and any value that is labelled as one: `token=…`, `Bearer …`.
    pub fn mask(&self, text: &str) -> String {
        let known = self.0.iter().flat_map(|secret| text.match_indices(secret.as_str()));
        let mut spans: Vec<_> = known.map(|(at, secret)| (at, at + secret.len())).collect();
        spans.extend(labelled_values(text));
        spans.extend(keys_in(text).map(|key| (key.start, key.end)));
        spans.sort_unstable();
        let (mut masked, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start >= done {
                masked.extend([&text[done..start], REDACTED]);
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }

    /// Learns each line by itself, since logs are cut into lines, and also as Python escapes it.
    fn learn(&mut self, value: &Value) {
        let lines = value.as_str().into_iter().flat_map(str::lines).map(str::trim);
        for line in lines.filter(|line| line.len() >= SHORTEST_KNOWN) {
            let escaped = line.replace('\\', r"\\");
            for form in [escaped.replace('\'', r"\'"), escaped, line.to_owned()] {
                self.0.shift_remove(&form);
                self.0.insert(form);
            }
        }
        self.0.drain(..self.0.len().saturating_sub(MOST_KEPT));
    }
}

fn labelled_values(text: &str) -> Vec<(usize, usize)> {
    let is_word = |c: char| c.is_alphanumeric() || "_-.+/~%".contains(c);
    let words = text.split(|c| !is_word(c)).filter(|word| !word.is_empty());
    let mut spans = Vec::new();
    let (mut label, mut label_end) = ("", 0);
    for word in words {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        let between = text[label_end..start].trim_matches([' ', '"', '\'']);
        let is_labelled = || match between {
            "=" | ":" | "：" => is_secret_name(
                &label[label.floor_char_boundary(label.len().saturating_sub(LONGEST_LABEL))..],
            ),
            "" => label.trim_start_matches(|c: char| !c.is_ascii()).eq_ignore_ascii_case("bearer"),
            _ => false,
        };
        // Chinese goes on after a value with no space.
        let length = word.find(|c: char| !c.is_ascii()).unwrap_or(word.len());
        if length >= SHORTEST_LABELLED && is_labelled() {
            spans.push((start, start + length));
        }
        (label, label_end) = (word, start + word.len());
    }
    spans
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_runs_secrets_are_masked_wherever_they_are_quoted() {
        let prompt = json!({
            "1": {"inputs": {"api_key": " k-one ", "text": "a cat", "password": r"it's\here"}},
            "2": {"inputs": {"hf_token": ["3", 0], "secret": "k-one-more"}},
            "3": {"inputs": {"first": ["4", 0], "again": ["3", 0]}},
            "4": {"inputs": {"value": "k-linked"}},
        });
        let mut secrets = Secrets::default();
        secrets.learn_prompt(&serde_json::from_value(prompt).unwrap());
        assert_eq!(
            secrets.mask(r"a cat, k-one, k-one-more, k-linked, 'it\'s\\here' é"),
            "a cat, <redacted>, <redacted>, <redacted>, '<redacted>' é"
        );
    }

    #[test]
    fn a_value_labelled_as_a_secret_is_masked_though_no_run_had_it() {
        let masked = |text| Secrets::default().mask(text);
        assert_eq!(masked("GET /m?token=abcd1234&x=1"), "GET /m?token=<redacted>&x=1");
        assert_eq!(masked("{'api_key': 'sk-abcdefgh'}"), "{'api_key': '<redacted>'}");
        assert_eq!(masked("Authorization: Bearer abcd.1234"), "Authorization: Bearer <redacted>");
        assert_eq!(masked("谷歌_key=abcd1234无效"), "谷歌_key=<redacted>无效");
        assert_eq!(masked("401 for hf_abcdefghij0123456789."), "401 for <redacted>.");
        let harmless = "max_output_tokens=100000000, tokenizer: sentencepiece, bad token: <";
        assert_eq!(masked(harmless), harmless);
    }
}
