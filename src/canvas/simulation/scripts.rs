//! Nodes with scripts: asking the page for their shapes, `press`, and their `properties`.

use serde_json::Value;

use super::slots::by_name;
use super::{Checked, Simulation};
use crate::canvas::change::CanvasChange;
use crate::canvas::draft::{Key, Socket};
use crate::canvas::edit::NodeName;
use crate::canvas::graph::{Reading, Widget};
use crate::canvas::nearest::nearest;
use crate::canvas::op::Op;
use crate::canvas::problem::ProblemKind::{InvalidValue, UnknownWidget};
use crate::canvas::remark::Remark;
use crate::canvas::secret::{REDACTED, is_secret_name, redact};
use crate::canvas::specimen::{Recipe, Specimen};
use crate::canvas::value;

/// Each is a node that the page has to make. Beyond these, steps are checked as they are applied.
const MOST_RECIPES: usize = 200;
const MOST_REHEARSED_VALUES: usize = 64;

impl<'a> Simulation<'a> {
    /// Nothing if the page has yet to be asked, which the outcome's `recipes` then call for.
    pub(super) fn specimen(&mut self, recipe: Recipe) -> Option<&'a Specimen> {
        let known = self.context.specimens.get(&recipe);
        if known.is_none() && self.context.specimens.len() + self.recipes.len() < MOST_RECIPES {
            self.recipes.insert(recipe);
        }
        known?.as_ref()
    }

    /// Notes a value that may make the node's script add or remove others.
    pub(super) fn stir(&mut self, key: Key, widget: &Widget, value: &Value) {
        let node = &mut self.draft[key];
        let is_choice = !widget.is_text() && !value.is_object() && !value.is_array();
        if node.is_from_pack() && is_choice && node.stirring.values.len() < MOST_REHEARSED_VALUES {
            node.stirring.values.push((widget.name.clone(), value.clone()));
        }
        node.stirring.is_retyped |= node.channel().is_some();
        self.draft.tune(key);
    }

    /// Brings the widgets and sockets that only its script knows up to date with the values set.
    pub(super) fn rehearse(&mut self, key: Key) {
        let node = &self.draft[key];
        let values = &node.stirring.values;
        if values.len() == node.stirring.rehearsed || node.is_virtual {
            return;
        }
        let like = node.model.map(|it| it.id.clone());
        let recipe = Recipe {
            node_type: node.node_type.to_string(),
            like,
            values: values.clone(),
            renewed: false,
        };
        let Some(Specimen { node: shape, .. }) = self.specimen(recipe) else { return };

        let node = &mut self.draft[key];
        node.stirring.rehearsed = node.stirring.values.len();
        // What was not rehearsed keeps the value that the plan gave it.
        let is_settled = |it: &Widget| {
            let is_object = it.reading.value().is_none_or(Value::is_object);
            node.field(&it.name).is_some() || it.is_text() || is_object
        };
        let mut widgets: Vec<_> =
            node.widgets.iter().filter(|it| is_settled(it)).cloned().collect();
        let is_new = |it: &&Widget| node.widget(&it.name).is_none_or(|it| !is_settled(it));
        widgets.extend(shape.widgets.iter().filter(is_new).cloned());
        let grown = shape.inputs.iter().filter(|it| node.input(&it.name).is_none());
        let grown: Vec<_> = grown.map(|it| Socket::new(&it.name, &it.slot_type)).collect();
        let outputs = shape.outputs.iter().skip(node.outputs.len());
        node.outputs.extend(outputs.map(|it| Socket::new(&it.name, &it.slot_type)));
        node.inputs.extend(grown);
        node.widgets = widgets.into();
        node.buttons = &shape.buttons;
    }

    pub(super) fn press(&mut self, node: &NodeName, name: &str) -> Checked {
        let key = self.node(node)?;
        let (node, label) = (&self.draft[key], self.label(key));
        let found = by_name(node.buttons.iter().map(String::as_str), name);
        let button = found.map_or(name, |index| &node.buttons[index]).to_owned();
        if found.is_none() {
            let hint = match node.widget(name) {
                Some(_) => format!("`{name}` is a widget: use `set_widget`."),
                None => nearest(name, node.buttons),
            };
            if node.is_observed && !self.touched.contains_key(&key) || !node.buttons.is_empty() {
                let message = format!("{label} has no button `{name}`.");
                return Err(self.refuse(UnknownWidget, message, &*hint));
            }
            let message = format!("{label} has no button `{name}` unless its own script adds one.");
            let remark = Remark::Unlisted { node: label.clone(), name: name.to_owned() };
            self.warn(UnknownWidget, message, ("The step fails if the page finds none.", remark));
        }
        self.touch(key);
        self.draft[key].stirring.is_pressed = true;
        self.op(Op::Press { node: self.id(key), button: button.clone() });
        self.show(CanvasChange::Press { node: label, button });
        Ok(())
    }

    /// Shows each, and gives them as the page is to write them.
    pub(super) fn set_settings(
        &mut self,
        key: Key,
        settings: &[(String, Value)],
    ) -> Checked<Vec<(String, Value)>> {
        settings.iter().map(|(name, value)| self.set_setting(key, name, value)).collect()
    }

    fn set_setting(&mut self, key: Key, name: &str, given: &Value) -> Checked<(String, Value)> {
        if value::has_marker(given) {
            let message = format!("The property `{name}` holds a marker for withheld text.");
            return Err(self.refuse(
                InvalidValue,
                message,
                "Send the real value, or leave it out.",
            ));
        }
        let (node, label) = (&self.draft[key], self.label(key));
        let names = || node.settings.iter().map(|(name, _)| name.as_str());
        let known = names().position(|it| it == name).or_else(|| {
            names().position(|it| !self.context.as_loading && it.eq_ignore_ascii_case(name))
        });
        let (name, old) = match known.map(|index| node.settings[index].clone()) {
            Some((name, reading)) => (name, Some(reading)),
            None => (name.to_owned(), None),
        };
        let is_new = node.original.is_none();
        if old.is_none() && !is_new {
            let message = format!("{label} has no property `{name}`, so nothing may read it.");
            let remark = Remark::Unread { node: label.clone(), name: name.clone() };
            self.warn(UnknownWidget, message, (&*nearest(&name, names()), remark));
        }
        let new = match old.as_ref().and_then(Reading::value).filter(|_| !self.context.as_loading) {
            Some(Value::Bool(_)) => value::boolean(given).map(Value::Bool),
            Some(Value::Number(_)) => value::number(given),
            _ => None,
        };
        let new = new.unwrap_or_else(|| given.clone());

        let shown = |mut value: Value| {
            redact(&mut value, &|_| is_secret_name(&name));
            if matches!(old, Some(Reading::Secret(_))) { REDACTED.into() } else { value }
        };
        if is_new || old.as_ref().and_then(Reading::value).is_none_or(|it| !value::same(it, &new)) {
            self.show(CanvasChange::SetValue {
                node: label,
                widget: format!("properties.{name}"),
                old: old.as_ref().filter(|_| !is_new).map(|it| shown(it.shown())),
                new: shown(new.clone()),
                words: Vec::new(),
            });
        }
        self.expect_setting(key, &name);
        let node = &mut self.draft[key];
        node.stirring.is_retyped = true;
        node.settings.to_mut().retain(|(other, _)| *other != name);
        node.settings.to_mut().push((name.clone(), Reading::Value(new.clone())));
        Ok((name, new))
    }
}
