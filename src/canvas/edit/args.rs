//! Reads a step's arguments. Errors name the field and never quote its value, which may be secret.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::NodeName;
use crate::canvas::graph::{NodeId, Point};
use crate::canvas::nearest::nearest;
use crate::canvas::op::Slot;
use crate::canvas::problem::{Problem, ProblemKind};
use crate::canvas::value;

/// No canvas reaches this far, and beyond it the page's single-precision positions blur.
const FARTHEST: f64 = 1e7;
const LONGEST_NAME: usize = 1000;

/// One kind of argument: what it must be, in words, and how it is read.
pub struct Shape<T>(pub &'static str, pub fn(&Value) -> Option<T>);

pub const TEXT: Shape<String> = Shape("text", value::text);
pub const NAME: Shape<String> = Shape("text of at most 1,000 characters", name);
pub const FLAG: Shape<bool> = Shape("true or false", value::boolean);
pub const COUNT: Shape<u64> = Shape("a whole number", |it| value::number(it)?.as_u64());
pub const POINT: Shape<Point> = Shape("[x, y], each within 10,000,000 of zero", point);
pub const SLOT: Shape<Slot> = Shape("a slot's name or index", slot);
pub const REF: Shape<NodeName> = Shape("a ref", |it| name(it).map(NodeName::Ref));
pub const ID: Shape<NodeName> = Shape("a node id, such as 5 or \"12:5\"", id);
pub const ID_OR_REF: Shape<NodeName> = Shape("a node id or a ref", |it| match it {
    Value::String(_) => name(it).map(NodeName::Either),
    _ => id(it),
});
pub const REFS: Shape<Vec<NodeName>> = Shape("a list of refs", |it| list(it, REF));
pub const IDS: Shape<Vec<NodeName>> = Shape("a list of node ids", |it| list(it, ID));
pub const IDS_OR_REFS: Shape<Vec<NodeName>> = Shape("a list of node ids or refs", |it| {
    list(it, ID_OR_REF).or_else(|| Some(vec![ID_OR_REF.1(it)?]))
});

pub struct Args<'a> {
    step: usize,
    kind: &'a str,
    fields: Map<String, Value>,
}

impl<'a> Args<'a> {
    pub fn new(step: usize, kind: &'a str, args: &Value, known: &[&str]) -> Result<Self, Problem> {
        let mut this = Self { step, kind, fields: Map::new() };
        match unwrapped(args).into_owned() {
            Value::Object(fields) => this.fields = fields,
            Value::Null => {}
            _ => return Err(this.problem("takes an object as its `args`")),
        }
        match this.fields.keys().find(|field| !known.contains(&field.as_str())) {
            Some(unknown) => {
                let field: String = unknown.chars().take(LONGEST_NAME).collect();
                Err(this.problem(&format!("has no field `{field}`")).hint(nearest(&field, known)))
            }
            None => Ok(this),
        }
    }

    pub fn problem(&self, predicate: &str) -> Problem {
        Problem::new(self.step, ProblemKind::InvalidStep, format!("`{}` {predicate}.", self.kind))
    }

    pub fn raw(&self, field: &str) -> Option<&Value> {
        self.fields.get(field)
    }

    /// `null` counts as left out.
    pub fn optional<T>(&self, field: &str, shape: Shape<T>) -> Result<Option<T>, Problem> {
        let Shape(expected, read) = shape;
        let wrong = || self.problem(&format!("needs `{field}` to be {expected}"));
        self.raw(field).filter(|it| !it.is_null()).map(|it| read(it).ok_or_else(wrong)).transpose()
    }

    pub fn required<T>(&self, field: &str, shape: Shape<T>) -> Result<T, Problem> {
        let expected = shape.0;
        let missing = || self.problem(&format!("needs `{field}`: {expected}"));
        self.optional(field, shape)?.ok_or_else(missing)
    }

    /// The node in `{prefix}ref` or `{prefix}node_id`.
    pub fn optional_node(&self, prefix: &str) -> Result<Option<NodeName>, Problem> {
        let (by_ref, by_id) = (format!("{prefix}ref"), format!("{prefix}node_id"));
        match (self.optional(&by_ref, REF)?, self.optional(&by_id, ID)?) {
            (Some(_), Some(_)) => {
                Err(self.problem(&format!("takes `{by_ref}` or `{by_id}`, not both")))
            }
            (by_ref, by_id) => Ok(by_ref.or(by_id)),
        }
    }

    pub fn node(&self, prefix: &str) -> Result<NodeName, Problem> {
        let missing = || self.problem(&format!("needs `{prefix}ref` or `{prefix}node_id`"));
        self.optional_node(prefix)?.ok_or_else(missing)
    }
}

/// Some clients send an object or a list as JSON text.
pub fn unwrapped(value: &Value) -> Cow<'_, Value> {
    let parsed = value.as_str().and_then(|text| serde_json::from_str(text).ok());
    parsed.map_or(Cow::Borrowed(value), Cow::Owned)
}

fn name(value: &Value) -> Option<String> {
    value::text(value).filter(|name| name.chars().count() <= LONGEST_NAME)
}

fn id(value: &Value) -> Option<NodeName> {
    Some(NodeName::Id(NodeId::new(name(value)?.trim().trim_start_matches('#'))))
}

fn list(value: &Value, Shape(_, read): Shape<NodeName>) -> Option<Vec<NodeName>> {
    unwrapped(value).as_array()?.iter().map(read).collect()
}

fn slot(value: &Value) -> Option<Slot> {
    match value {
        Value::String(_) => name(value).map(Slot::Name),
        _ => value.as_u64()?.try_into().ok().map(Slot::Index),
    }
}

pub fn point(value: &Value) -> Option<Point> {
    let coordinate = |it| value::number(it)?.as_f64().filter(|it| it.abs() <= FARTHEST);
    let value = unwrapped(value);
    let [x, y] = match &*value {
        Value::Array(pair) if pair.len() == 2 => [&pair[0], &pair[1]],
        named => [&named["x"], &named["y"]],
    };
    Some([coordinate(x)?, coordinate(y)?])
}
