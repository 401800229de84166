//! Widgets whose values are objects, such as the numbered rows of a LoRA stack.

use serde_json::{Map, Value};

use super::{Checked, Search, Simulation};
use crate::canvas::catalog::spec::Domain;
use crate::canvas::draft::{Draft, Inlet, Key};
use crate::canvas::graph::{Reading, Widget};
use crate::canvas::nearest::{nearest, quoted};
use crate::canvas::problem::ProblemKind::{InvalidValue, MissingModel, UnknownWidget};
use crate::canvas::remark::Remark;
use crate::canvas::series;
use crate::canvas::value::{self, brief};

impl Simulation<'_> {
    /// The row that `name` would add to the node. Nothing if it is no name or value for a row.
    pub(super) fn new_row(&mut self, key: Key, name: &str, row: &Value) -> Option<Checked<Widget>> {
        let (node, label) = (&self.draft[key], self.label(key));
        let (fields, (stem, number)) = row.as_object().zip(series::split(name))?;
        let rows = node.widgets.iter().filter_map(|widget| {
            let (_, number) = series::split(&widget.name).filter(|it| it.0 == stem)?;
            Some((number, widget.reading.value().and_then(Value::as_object)))
        });
        let last = rows.max_by_key(|(number, _)| *number);
        if !node.is_from_pack() {
            return None;
        }
        let next = last.map_or(number.min(1), |(last, _)| last.saturating_add(1));
        let filled = last.and_then(|(_, row)| row).into_iter().flatten();
        let lacking = filled.filter(|(name, it)| !it.is_null() && !fields.contains_key(*name));
        let lacking = quoted(lacking.map(|(name, _)| name), ", ");
        // A file may have gaps where rows were removed, which the page closes.
        if !self.context.as_loading && number != next {
            let message = format!("{label} has no row `{name}`.");
            let hint = format!("The next row is `{stem}{next}`.");
            return Some(Err(self.refuse(UnknownWidget, message, &*hint)));
        }
        if !self.context.as_loading && !lacking.is_empty() {
            let message = format!("The new row `{name}` of {label} lacks {lacking}.");
            return Some(Err(self.refuse(InvalidValue, message, "Give a new row whole.")));
        }
        let widget = Widget::new(name, "custom", Reading::Value(Value::Null));
        self.draft[key].widgets.to_mut().push(widget.clone());
        Some(Ok(widget))
    }

    /// Checks what is given for a widget that holds an object against what it holds.
    pub(super) fn check_object(&mut self, at: &Inlet, old: Option<&Value>, new: &Value) -> Checked {
        let widget = format!("`{}` of {}", at.input, self.label(at.node));
        let empty = Map::new();
        let old = old.and_then(Value::as_object).unwrap_or(&empty);
        let Some(fields) = new.as_object() else {
            if old.is_empty() || self.context.as_loading || !self.draft[at.node].is_from_pack() {
                return Ok(());
            }
            let hint = format!("Send the fields to change, out of {}.", quoted(old.keys(), ", "));
            return Err(self.refuse(InvalidValue, format!("{widget} takes an object."), &*hint));
        };
        for (name, given) in fields.iter().filter(|(name, it)| old.get(*name) != Some(it)) {
            if !old.is_empty() && !old.contains_key(name) && !self.context.as_loading {
                let message = format!("{widget} has no field `{name}`, so nothing may read it.");
                let remark = Remark::Unread { node: self.label(at.node), name: name.clone() };
                self.warn(InvalidValue, message, (&*nearest(name, old.keys()), remark));
            }
            let wanted = match (old.get(name), given) {
                (Some(Value::Bool(_)), Value::String(_) | Value::Number(_)) => "true or false",
                (Some(Value::Number(_)), Value::String(_) | Value::Bool(_)) => "a number",
                (_, Value::String(file)) if value::is_model_file(file) => {
                    self.check_model(at, &widget, name, file)?;
                    continue;
                }
                _ => continue,
            };
            let message = format!("`{name}` in {widget} takes {wanted}.");
            let remark = Remark::Unsuited { thing: self.widget_thing(at), value: name.clone() };
            self.object(InvalidValue, message, (&*format!("Send {wanted}."), remark))?;
        }
        Ok(())
    }

    /// A field called `lora` takes what inputs called `lora` or `lora_name` list.
    fn check_model(&mut self, at: &Inlet, widget: &str, field: &str, file: &str) -> Checked {
        if self.coming_models.contains(file) {
            return Ok(());
        }
        let catalog = self.catalog;
        let lists = || {
            catalog.iter().flat_map(|node_type| {
                node_type.inputs.iter().filter_map(move |input| match &input.widget()?.domain {
                    Domain::Choice { options, .. } => Some((node_type, &input.name, options)),
                    _ => None,
                })
            })
        };
        let stem = field.trim_end_matches("_name");
        let alike: Vec<_> = lists().filter(|it| it.1.trim_end_matches("_name") == stem).collect();
        let spellings = [file.replace('\\', "/"), file.replace('/', "\\")].map(Value::String);
        let has =
            |options: &_| spellings.iter().any(|it| indexmap::IndexSet::contains(options, it));
        let shown = brief(&file.into());
        let remark = Remark::MissingFile { thing: self.widget_thing(at), file: shown.clone() };
        let Some(&(node_type, _, options)) = alike.first() else {
            if !lists().any(|(_, _, options)| has(options)) {
                let message = format!("No node type lists the model {shown} of {widget}.");
                self.warn(MissingModel, message, ("A run fails if it is not installed.", remark));
            }
            return Ok(());
        };
        if alike.iter().any(|(_, _, options)| has(options)) {
            return Ok(());
        }
        self.doubted_types.insert(node_type.name.clone());
        let hint = Search(|_: &Draft| nearest(file, options.iter().filter_map(value::text)));
        self.object(
            MissingModel,
            format!("The model {shown} for {widget} is not installed."),
            (hint, remark),
        )
    }
}
