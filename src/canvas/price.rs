//! What a run of a paid node costs, by the rule that ComfyUI publishes for its price badge.

use std::fmt;

use jsonata_core::evaluator::{Context, Evaluator, EvaluatorOptions};
use jsonata_core::value::JValue;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use ts_rs::TS;

use super::change::NodeLabel;

/// A pack writes the rule, and a wrong one must not hold up a plan.
const PATIENCE_MS: u64 = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct PaidNode {
    #[serde(flatten)]
    pub node: NodeLabel,
    /// Absent where ComfyUI does not know it.
    pub price: Option<Price>,
}

/// In US dollars.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Price {
    pub low: f64,
    pub high: f64,
    pub approximate: bool,
    /// ComfyUI's words where it is not simply for one run, such as `/second`.
    pub terms: Option<String>,
}

/// A node type's `price_badge`.
#[derive(Debug, Deserialize)]
pub struct Tariff {
    /// In JSONata.
    expr: String,
    #[serde(default)]
    depends_on: Dependencies,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Dependencies {
    widgets: Vec<TypedWidget>,
    inputs: Vec<String>,
    input_groups: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct TypedWidget {
    name: String,
    #[serde(rename = "type")]
    widget_type: String,
}

/// What a tariff comes to.
#[derive(Deserialize)]
#[serde(untagged)]
enum Amount {
    One { usd: f64 },
    Range { min_usd: f64, max_usd: f64 },
    Any { usd: Vec<f64> },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wording {
    approximate: bool,
    suffix: Option<String>,
    note: Option<String>,
}

impl Tariff {
    /// `value` gives null for a widget that the node lacks, and nothing for one that only the run will know.
    pub fn price<'a>(
        &self,
        value: impl Fn(&str) -> Option<&'a Value>,
        linked_inputs: &[&str],
    ) -> Option<Price> {
        let Dependencies { widgets, inputs, input_groups } = &self.depends_on;
        let widget = |it: &TypedWidget| Some((it.name.clone(), it.normalised(value(&it.name)?)));
        let input = |name: &String| {
            (name.clone(), json!({"connected": linked_inputs.contains(&name.as_str())}))
        };
        let group = |name: &String| {
            let prefix = format!("{name}.");
            (name.clone(), linked_inputs.iter().filter(|it| it.starts_with(&prefix)).count().into())
        };
        Price::read(&self.evaluate(json!({
            "widgets": widgets.iter().map(widget).collect::<Option<Map<_, _>>>()?,
            "inputs": inputs.iter().map(input).collect::<Map<_, _>>(),
            "inputGroups": input_groups.iter().map(group).collect::<Map<_, _>>(),
        }))?)
    }

    fn evaluate(&self, facts: Value) -> Option<Value> {
        let rule = jsonata_core::parser::parse(&self.expr).ok()?;
        let limits = EvaluatorOptions {
            timeout_ms: Some(PATIENCE_MS),
            max_stack_depth: Some(200),
            max_sequence_length: Some(10_000),
            cancel: None,
        };
        let result =
            Evaluator::with_options(Context::new(), limits).evaluate(&rule, &JValue::from(facts));
        serde_json::to_value(result.ok()?).ok()
    }
}

impl TypedWidget {
    /// As the frontend hands it to a rule.
    fn normalised(&self, value: &Value) -> Value {
        let text = value.as_str().map_or_else(|| value.to_string(), |it| it.trim().to_lowercase());
        match (self.widget_type.to_ascii_uppercase().as_str(), value) {
            (_, Value::Null) => Value::Null,
            ("INT" | "FLOAT", _) => text.parse::<f64>().ok().into(),
            ("BOOLEAN", _) => text.parse::<bool>().ok().into(),
            ("COMBO", Value::Number(_) | Value::Bool(_)) => value.clone(),
            _ => text.into(),
        }
    }
}

impl Price {
    fn read(result: &Value) -> Option<Self> {
        let (low, high) = match Amount::deserialize(result).ok()? {
            Amount::One { usd } => (usd, usd),
            Amount::Range { min_usd, max_usd } => (min_usd, max_usd),
            Amount::Any { usd } => {
                (usd.iter().copied().reduce(f64::min)?, usd.into_iter().reduce(f64::max)?)
            }
        };
        let Wording { approximate, suffix, note } =
            Wording::deserialize(&result["format"]).unwrap_or_default();
        let suffix = suffix.filter(|suffix| !suffix.eq_ignore_ascii_case("/run"));
        let terms = [suffix, note].into_iter().flatten().filter(|it| !it.is_empty());
        Some(Self {
            low,
            high,
            approximate,
            terms: terms.reduce(|first, next| first + " " + &next),
        })
    }
}

impl fmt::Display for PaidNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Price { low, high, approximate, terms }) = &self.price else {
            return self.node.fmt(f);
        };
        let dollars = |amount: &f64| (amount * 1e5).round() / 1e5;
        write!(
            f,
            "{} at {}${}",
            self.node,
            if *approximate { "about " } else { "" },
            dollars(low)
        )?;
        if high > low {
            write!(f, " to ${}", dollars(high))?;
        }
        write!(f, " {}", terms.as_deref().unwrap_or("a run"))
    }
}
