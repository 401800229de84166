//! `set_widget` and `set_widget_text`.

use serde_json::Value;

use super::slots::by_name;
use super::{Checked, Mark, Refused, Simulation};
use crate::canvas::change::{CanvasChange, LinkLoss};
use crate::canvas::draft::{Inlet, Key, Role};
use crate::canvas::edit::NodeName;
use crate::canvas::graph::{Reading, Widget};
use crate::canvas::nearest::nearest;
use crate::canvas::op::{Op, Slot};
use crate::canvas::problem::ProblemKind::{InvalidValue, UnknownWidget};
use crate::canvas::remark::Remark;
use crate::canvas::secret::{REDACTED, redact};
use crate::canvas::slot_type::fits;
use crate::canvas::{series, value};

/// As in the page's report of the canvas, a value of more bytes is not carried along.
const LARGEST_KEPT: usize = 16 << 10;

impl Simulation<'_> {
    pub(super) fn set_widget(&mut self, key: Key, name: &str, value: &Value) -> Checked {
        if self.find_widget(key, name).is_none()
            && self.draft[key].buttons.iter().any(|button| button.eq_ignore_ascii_case(name))
        {
            // A workflow in API format holds an empty value for each button.
            if self.context.as_loading {
                return Ok(());
            }
            let message = format!("`{name}` of {} is a button, and has no value.", self.label(key));
            return Err(self.refuse(InvalidValue, message, "Use a `press` step."));
        }
        let is_absent = self.find_widget(key, name).is_none();
        let row = if is_absent { self.new_row(key, name, value) } else { None };
        let widget = row.unwrap_or_else(|| self.widget(key, name));
        let set = widget.and_then(|widget| self.write(key, &widget, value));
        if set.is_err() {
            self.unsettled.insert(key);
        }
        set
    }

    /// Sets dynamic combos first, since they bring the others. Gives the full names.
    pub(super) fn set_widgets(&mut self, key: Key, values: &[(String, Value)]) -> Vec<String> {
        let mut rest: Vec<_> = values.iter().collect();
        let node = &self.draft[key];
        if node.is_from_pack() {
            // Its script adds widgets for the catalog's values, and rows one after the other.
            rest.sort_by_key(|(name, _)| {
                node.field(name).is_none().then(|| series::split(name).map(|(_, number)| number))
            });
        }
        let mut names = Vec::new();
        let outermost = |this: &Self, rest: &[&(String, Value)]| {
            let combos = rest.iter().enumerate().filter_map(|(index, (name, _))| {
                let field = this.draft[key].field(&this.find_widget(key, name)?.name)?;
                (!field.spec.variants().is_empty()).then_some((field.name.len(), index))
            });
            combos.min().map(|(_, index)| index)
        };
        while let Some(index) = outermost(self, &rest) {
            let (name, value) = rest.remove(index);
            names.extend(self.find_widget(key, name).map(|widget| widget.name.clone()));
            let (Ok(()) | Err(Refused)) = self.set_widget(key, name, value);
        }
        for (name, value) in rest {
            names.extend(self.find_widget(key, name).map(|widget| widget.name.clone()));
            let (Ok(()) | Err(Refused)) = self.set_widget(key, name, value);
        }
        names
    }

    pub(super) fn set_widget_text(
        &mut self,
        node: Option<&NodeName>,
        name: &str,
        text: &str,
    ) -> Checked {
        let key = match node {
            Some(node) => self.node(node),
            None => self.selected_node(),
        }?;
        let widget = self.widget(key, name)?;
        if !widget.is_text() {
            let (label, kind) = (self.label(key), &widget.widget_type);
            let message = format!("This widget is not text-like: `{name}` of {label} is a {kind}.");
            let texts = self.draft[key].widgets.iter().filter(|widget| widget.is_text());
            let hint = format!(
                "Use `set_widget` for it, or name a text widget. {}",
                nearest("", texts.map(|it| &it.name))
            );
            return Err(self.refuse(InvalidValue, message, &*hint));
        }
        self.write(key, &widget, &text.into())
    }

    fn find_widget(&self, key: Key, name: &str) -> Option<&Widget> {
        // A placeholder shows its values in widgets, from which nothing is saved.
        let node = Some(&self.draft[key]).filter(|node| !node.is_placeholder)?;
        let found = by_name(node.widgets.iter().map(|widget| &*widget.name), name);
        // A Primitive's widget is `value`, and may be labelled with its target's name.
        let is_mirrored = || {
            let first = node.widgets.first().filter(|_| node.role == Role::Primitive)?;
            (self.draft.behind(key, &first.name).input == name).then_some(0)
        };
        let labels = node.widgets.iter().map(|widget| widget.label.as_deref().unwrap_or_default());
        let labelled = || by_name(labels, name).filter(|_| !name.is_empty());
        node.widgets.get(found.or_else(is_mirrored).or_else(labelled)?)
    }

    pub(super) fn widget(&mut self, key: Key, name: &str) -> Checked<Widget> {
        if self.draft[key].field(name).is_none() {
            self.rehearse(key);
        }
        if let Some(widget) = self.find_widget(key, name) {
            return Ok(widget.clone());
        }
        let known: Vec<_> = self.draft[key].widgets.iter().map(|it| it.name.clone()).collect();
        let name = self.unlisted(key, UnknownWidget, "widget", &Slot::Name(name.into()), &known)?;
        // What it holds is not known, which is shown as nothing.
        Ok(Widget::new(&name, "text", Reading::Value(Value::Null)))
    }

    fn write(&mut self, key: Key, widget: &Widget, value: &Value) -> Checked {
        let at = Inlet { node: key, input: widget.name.clone() };
        // Widgets that share a name are numbered by their order, which their script may change.
        let labelled = self.draft[key].widgets.iter().filter(|it| it.label == widget.label).count();
        let known_as = widget.label.clone().filter(|_| labelled == 1).unwrap_or(at.input.clone());
        if let Some(value) = self.take_amendment(&known_as) {
            return self.strictly(|this| this.write(key, widget, &value));
        }
        self.check_unlinked(&at)?;
        let is_secret = self.draft.is_secret(key, widget);
        let merged = value::laid_over(widget.reading.value(), value);
        let verdict = self.judge(&at, widget, &merged, is_secret)?;
        self.check_object(&at, widget.reading.value(), &merged)?;
        self.expect_widget(key, &widget.name);
        if self.draft[key].input(&widget.name).is_some() {
            self.expect_input(&at);
        }
        self.touch(key);
        self.values_set.insert(at.clone(), self.step);
        self.secrets.note(key, widget, &verdict.kept, is_secret);

        let is_known = self.draft[key].widget(&widget.name).is_some();
        let is_same = widget
            .reading
            .value()
            .filter(|_| is_known)
            .is_some_and(|old| value::same(old, &verdict.kept));
        // A subgraph node starts with the values of the nodes that it was made of.
        let is_folded = self.draft[key].role == Role::Subgraph && !self.loaded.has(key);
        let is_new = self.draft[key].original.is_none() && !is_folded;
        let is_dynamic =
            self.draft[key].field(&at.input).is_some_and(|it| !it.spec.variants().is_empty());
        if is_dynamic && !is_same {
            self.mark(Mark::Switch(self.id(key), at.input.clone()));
        }
        if is_new || !is_same {
            let shown = |mut value: Value| {
                redact(&mut value, &|_| false);
                if is_secret { REDACTED.into() } else { value }
            };
            let (old, new) =
                ((!is_new).then(|| shown(widget.shown())), shown(verdict.kept.clone()));
            let words = match (&old, &new, &widget.reading) {
                (Some(Value::String(old)), Value::String(new), Reading::Value(_))
                    if widget.is_text() =>
                {
                    self.differ.diff(old, new)
                }
                _ => Vec::new(),
            };
            let (node, old) = (self.label(key), old.filter(|old| !old.is_null()));
            self.show(CanvasChange::SetValue { node, widget: known_as.clone(), old, new, words });
        }
        let op = Op::SetWidget {
            node: self.id(key),
            widget: known_as,
            value: verdict.sent,
            vetted: verdict.vetted,
            verbatim: self.context.as_loading,
        };
        let reading = match verdict.kept.clone() {
            _ if is_secret => Reading::Secret(0),
            large if large.to_string().len() > LARGEST_KEPT => Reading::Opaque(0),
            value => Reading::Value(value),
        };
        if is_dynamic && !is_same {
            self.switch(&at, reading, op);
        } else {
            self.op(op);
            self.draft[key].store(&at.input, reading);
        }
        if !is_same && !is_secret {
            self.stir(key, widget, &verdict.kept);
        }
        Ok(())
    }

    pub(super) fn check_unlinked(&mut self, at: &Inlet) -> Checked {
        let Some(from) = self.draft.source(at) else { return Ok(()) };
        let (source, output) = (&self.draft[from.node], &self.draft.output(from).name);
        let (fed_by, hint) = match (source.role, source.parent) {
            (Role::Entrance, Some(subgraph)) => (
                format!("the input `{output}` of {}", self.label(subgraph)),
                format!("Set `{output}` on node {} instead.", self.id(subgraph)),
            ),
            _ => (
                format!("`{output}` of {}", source.label()),
                format!("Change the value on node {}, or disconnect this input first.", source.id),
            ),
        };
        let widget = format!("`{}` of {}", at.input, self.label(at.node));
        let message = format!("{widget} is fed by {fed_by}, so its own value has no effect.");
        let remark = Remark::Overridden { thing: self.widget_thing(at) };
        self.object(InvalidValue, message, (&*hint, remark))
    }

    /// Changes a dynamic combo. Frontends differ in which links of its children they keep, so all
    /// are taken off, and those that fit the new children are put back.
    fn switch(&mut self, combo: &Inlet, reading: Reading, set: Op) {
        let (key, prefix) = (combo.node, format!("{}.", combo.input));
        let names = self.draft[key].widgets.iter().map(|widget| widget.name.clone());
        for child in names.filter(|name| name.starts_with(&prefix)).collect::<Vec<_>>() {
            self.expect_widget(key, &child);
        }
        let mut links = self.draft.incoming(key);
        links.retain(|(_, to)| to.input.starts_with(&prefix));
        let mut inlets: Vec<_> = links.iter().map(|(_, to)| to.clone()).collect();
        self.draft.sort_for_removal(&mut inlets);
        inlets.iter().for_each(|to| self.unlink(to, LinkLoss::Lost));

        self.op(set);
        self.draft[key].store(&combo.input, reading);

        for (from, to) in links {
            let given = &self.draft.output(from).slot_type;
            let still_fits =
                self.draft[key].input(&to.input).is_some_and(|it| fits(given, &it.slot_type));
            if still_fits {
                let (Ok(()) | Err(Refused)) = self.link(from, &to);
            }
        }
    }
}
