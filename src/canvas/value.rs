//! Widget values: whether one suits a widget, and how one is shown.

use serde_json::Value;

use super::catalog::spec::{Domain, Options, Range};
use super::graph::{Reading, Widget};
use super::secret::{REDACTED, TRUNCATED, UNSUPPORTED, is_secret_name, without_keys};

/// Up to here JavaScript holds every integer.
pub const LARGEST_EXACT: u64 = 1 << 53;
const BRIEF_CHARS: usize = 80;
const MODEL_ENDINGS: &[&str] =
    &["safetensors", "sft", "ckpt", "pt", "pt2", "pth", "bin", "pkl", "gguf", "onnx"];

pub enum Fault {
    /// What the widget takes instead: "a number".
    WrongType(&'static str),
    OutOfRange(String),
    /// An integer that the page would round.
    TooLarge,
    NotListed,
}

/// The value as the widget holds it. Other spellings are taken where they can mean only one thing.
pub fn conform(domain: &Domain, value: &Value) -> Result<Value, Fault> {
    match domain {
        Domain::Int(range) => {
            let number = number(value).ok_or(Fault::WrongType("a whole number"))?;
            let float = in_range(&number, range)?;
            if float.fract() != 0.0 {
                return Err(Fault::WrongType("a whole number"));
            }
            if is_inexact(&number) {
                return Err(Fault::TooLarge);
            }
            Ok((float as i64).into())
        }
        Domain::Float(range) => {
            let number = number(value).ok_or(Fault::WrongType("a number"))?;
            in_range(&number, range).map(|_| number)
        }
        Domain::Boolean => boolean(value).map(Value::Bool).ok_or(Fault::WrongType("true or false")),
        Domain::Text { .. } => text(value).map(Value::String).ok_or(Fault::WrongType("text")),
        Domain::Choice { options, .. } => option(options, value).ok_or(Fault::NotListed),
        Domain::Dynamic(variants) => {
            let keys = variants.iter().map(|variant| variant.key.as_str().into());
            option(&Options::new(keys.collect()), value).ok_or(Fault::NotListed)
        }
        Domain::Custom(_) => Ok(value.clone()),
    }
}

/// What the widget's own callback makes of a number that is off its step.
pub fn snapped(domain: &Domain, value: &Value) -> Option<Value> {
    let asked = value.as_f64()?;
    let round = |number: f64| (number + 0.5).floor();
    match domain {
        Domain::Int(Range { step: Some(step), min, .. }) if *step > 1.0 => {
            let offset = min.unwrap_or(0.0) % step;
            let snapped = round((asked - offset) / step) * step + offset;
            (snapped != asked).then(|| (snapped as i64).into())
        }
        Domain::Float(Range { step, .. }) => {
            let scale = 10_f64.powf(-step.unwrap_or(0.5).log10().floor());
            let snapped = round(asked * scale) / scale;
            (scale > 1.0 && (snapped - asked).abs() > 1e-12).then(|| snapped.into())
        }
        _ => None,
    }
}

pub fn is_inexact(number: &Value) -> bool {
    match number.as_i64() {
        Some(integer) => integer.unsigned_abs() > LARGEST_EXACT,
        None => number.as_f64().is_some_and(|float| float.abs() > LARGEST_EXACT as f64),
    }
}

/// Equality as the page sees it, where `8` and `8.0` are one number.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(_), _) => a.as_f64() == b.as_f64(),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// What a widget that holds `old` will hold. An object is merged into an object, and one that is a
/// lone switch is set by `true` or `false`.
pub fn laid_over(old: Option<&Value>, given: &Value) -> Value {
    let Some(mut fields) = old.and_then(Value::as_object).cloned() else { return given.clone() };
    let is_switch = fields.len() == 1 && fields.values().all(Value::is_boolean);
    match (given, boolean(given)) {
        (Value::Object(given), _) => fields.extend(given.clone()),
        (_, Some(on)) if is_switch => fields.values_mut().for_each(|it| *it = on.into()),
        _ => return given.clone(),
    }
    fields.into()
}

pub fn is_model_file(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| MODEL_ENDINGS.contains(&ending))
}

pub fn number(value: &Value) -> Option<Value> {
    match value {
        Value::Number(_) => Some(value.clone()),
        Value::String(text) => text.trim().parse().ok().map(Value::Number),
        _ => None,
    }
}

pub fn boolean(value: &Value) -> Option<bool> {
    match text(value)?.trim().to_ascii_lowercase().as_str() {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn in_range(number: &Value, range: &Range) -> Result<f64, Fault> {
    let number = number.as_f64().unwrap_or_default();
    let outside = |allowed| Err(Fault::OutOfRange(allowed));
    match (range.min, range.max.map(|max| (max, max < LARGEST_EXACT as f64))) {
        (Some(min), Some((max, true))) if number < min || number > max => {
            outside(format!("from {min} to {max}"))
        }
        (Some(min), _) if number < min => outside(format!("of {min} or more")),
        (_, Some((max, _))) if number > max => outside(format!("of at most {max}")),
        _ => Ok(number),
    }
}

/// The listed spelling, allowing for the other slash, letter case, and a number sent as text.
fn option(options: &Options, value: &Value) -> Option<Value> {
    if options.contains(value) {
        return Some(value.clone());
    }
    let wanted = text(value)?;
    let plain = |byte: u8| if byte == b'\\' { b'/' } else { byte.to_ascii_lowercase() };
    let alike = |listed: &str| listed.bytes().map(plain).eq(wanted.bytes().map(plain));
    let mut matches = options.iter().filter(|listed| match listed {
        Value::String(listed) => alike(listed),
        other => number(value).is_some_and(|it| same(other, &it)) || alike(&other.to_string()),
    });
    matches.next().filter(|_| matches.next().is_none()).cloned()
}

/// Whether it is or holds a text that Duddy gave out in place of a value.
pub fn has_marker(value: &Value) -> bool {
    match value {
        Value::String(text) => text == REDACTED || text == UNSUPPORTED || text.ends_with(TRUNCATED),
        Value::Array(items) => items.iter().any(has_marker),
        Value::Object(fields) => fields.values().any(has_marker),
        _ => false,
    }
}

impl Reading {
    /// The value, or the marker that stands for it.
    pub fn shown(&self) -> Value {
        match self {
            Self::Value(value) => value.clone(),
            Self::Secret(_) => REDACTED.into(),
            Self::Opaque(_) => UNSUPPORTED.into(),
        }
    }
}

impl Widget {
    /// Whether the texts that it holds must not be shown.
    pub fn is_secret(&self) -> bool {
        let may_hold_text = !matches!(&*self.widget_type, "combo" | "number" | "slider" | "toggle");
        matches!(self.reading, Reading::Secret(_)) || may_hold_text && is_secret_name(&self.name)
    }

    /// Its value, or the marker that stands for it.
    pub fn shown(&self) -> Value {
        match &self.reading {
            Reading::Value(value) => self.masked(value),
            Reading::Opaque(_) if self.is_text() => TRUNCATED.into(),
            withheld => withheld.shown(),
        }
    }

    /// A value meant for this widget, fit to be shown.
    pub fn masked(&self, value: &Value) -> Value {
        if self.is_secret() { REDACTED.into() } else { value.clone() }
    }

    pub fn is_text(&self) -> bool {
        let kinds = ["text", "customtext", "string", "markdown", "textarea"];
        kinds.iter().any(|kind| self.widget_type.eq_ignore_ascii_case(kind))
    }
}

/// A value as JSON, cut to fit in a sentence.
pub fn brief(value: &Value) -> String {
    let mut json = without_keys(&value.to_string()).into_owned();
    if let Some((end, _)) = json.char_indices().nth(BRIEF_CHARS) {
        json.replace_range(end.., "…");
    }
    json
}
