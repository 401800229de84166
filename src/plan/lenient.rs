//! Reading arguments as clients really send them, with errors that name the field.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::limits;

pub fn parse<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let (path, cause) = (error.path().to_string(), error.inner().to_string());
        // serde quotes the offending value, which may be a whole prompt.
        let cause = match cause.rsplit_once(", expected ") {
            Some((found, expected)) if found.len() > 100 => format!("expected {expected}"),
            _ => cause,
        };
        if path == "." || cause.starts_with("unknown field") {
            cause
        } else {
            format!("`{path}`: {cause}")
        }
    })
}

/// What a text spells in JSON, for clients that send everything as text. Anything else stays.
pub fn unquoted(value: Value) -> Value {
    let text = value.as_str().filter(|text| limits::check_json(text, limits::MOST_VALUES).is_ok());
    text.and_then(|text| serde_json::from_str(without_bom(text)).ok()).unwrap_or(value)
}

pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

pub fn within(field: &str, text: Option<&str>, most: usize) -> Result<(), String> {
    match text.and_then(|text| text.chars().nth(most)) {
        Some(_) => Err(format!("`{field}` may hold {most} characters at most")),
        None => Ok(()),
    }
}

/// For `deserialize_with`: an object, the JSON text of one, or null.
pub fn object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    match unquoted(Value::deserialize(deserializer)?) {
        value @ (Value::Object(_) | Value::Null) => Ok(value),
        _ => Err(D::Error::custom("expected an object")),
    }
}

/// For `deserialize_with`: a number, or its digits as text.
pub fn number<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    T::deserialize(unquoted(Value::deserialize(deserializer)?)).map_err(D::Error::custom)
}
