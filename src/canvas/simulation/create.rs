//! `create_node`, from a type or as a copy.

use serde_json::Value;

use super::{Checked, Refused, Search, Simulation};
use crate::canvas::catalog::spec::Origin;
use crate::canvas::change::CanvasChange;
use crate::canvas::draft::{Draft, DraftNode, Inlet, Key, Role};
use crate::canvas::edit::{Model, NewNode, NodeName};
use crate::canvas::graph::{NodeId, Widget};
use crate::canvas::op::{Op, Property};
use crate::canvas::problem::ProblemKind::{InvalidStep, UnknownNodeType};
use crate::canvas::remark::Remark;
use crate::canvas::specimen::{Mould, Recipe};
use crate::canvas::value;

/// A short step can copy a large subgraph, so the size of a request does not bound this.
const MOST_COPIED: usize = 8 << 20;

impl<'a> Simulation<'a> {
    pub(super) fn create_node(&mut self, new: &NewNode) -> Checked {
        let made = self.make(new);
        match (&new.name, &new.model, &made) {
            (Some(name), ..) => self.give(name, made),
            (None, Model::Type(node_type), _) => self.give_by_type(node_type, made),
            (None, Model::CopyOf(_), Ok(key)) => {
                self.give_by_type(&self.draft[*key].node_type.clone(), made)
            }
            (None, Model::CopyOf(_), Err(Refused)) => Err(Refused),
        }
    }

    /// The id by which the page knows the node that this step makes.
    pub(super) fn planned_id(&self, parent: Option<Key>) -> NodeId {
        let leaf = format!("+{}", self.step);
        parent.map_or_else(|| NodeId::new(&leaf), |parent| self.draft[parent].id.child(&leaf))
    }

    fn make(&mut self, new: &NewNode) -> Checked<Key> {
        let parent = new.parent.as_ref().map(|parent| self.subgraph_node(parent)).transpose();
        let mould = new.name.as_ref().and_then(|name| self.context.moulds.nodes.get(name));
        let (mut node, original) = match &new.model {
            Model::Type(name) => {
                let graph = parent.as_ref().ok().copied().flatten();
                let node = match mould {
                    Some(mould) => Ok(self.of_mould(name, mould, graph)),
                    None => self.of_type(name, graph),
                };
                (parent.and(node)?, None)
            }
            Model::CopyOf(name) => {
                let original = self.node(name)?;
                let parent = parent?.or(self.draft[original].parent);
                self.check_copy(original, parent)?;
                (self.draft.copy(original, self.planned_id(parent), parent), Some(original))
            }
        };
        node.area.pos = new.pos.unwrap_or_default();
        for property in &new.properties {
            node.replace(property.clone());
        }
        let (label, area) = (node.label(), node.area);
        let key = self.draft.add(node);
        self.work_on(key);
        self.touch(key);
        let shown =
            self.show(CanvasChange::AddNode { node: label, area, inputs: vec![], outputs: vec![] });
        self.placement.add(key, self.draft[key].parent, self.step, Some(shown), new.pos);

        let settings = self.set_settings(key, &new.settings)?;
        self.op(Op::Create {
            node: self.id(key),
            node_type: self.draft[key].node_type.to_string(),
            pos: area.pos,
            copy_of: original.map(|original| self.id(original)),
            settings,
            saved: mould.map(|mould| mould.form.saved.clone()),
            definition: mould.and_then(|mould| Some(mould.insides.as_ref()?.definition.clone())),
        });
        if let Some(mould) = mould {
            self.load(key, mould)?;
        }
        if let Some(original) = original {
            self.draft.copy_insides(original, key);
            self.expect_values(original);
            self.show_copied_values(key, &new.widgets);
        }
        let overridden = self.set_widgets(key, &new.widgets);
        if let Some(original) = original {
            self.copy_links(original, key, &overridden);
        }
        self.dress(key, &new.properties, mould);
        Ok(key)
    }

    pub(super) fn check_copy(&mut self, original: Key, parent: Option<Key>) -> Checked {
        let definition = self.draft[original].definition.as_ref();
        let mut around = std::iter::successors(parent, |key| self.draft[*key].parent);
        if definition.is_some()
            && around.any(|key| self.draft[key].definition.as_ref() == definition)
        {
            let message = format!("{} cannot hold a copy of itself.", self.label(original));
            return Err(self.refuse(InvalidStep, message, "Leave `parent` out."));
        }
        if self.copied_bytes <= MOST_COPIED {
            let nodes = self.draft.family(original).into_iter().map(|key| &self.draft[key]);
            let bytes = |node: &DraftNode| {
                size_of::<DraftNode>()
                    + node.widgets.iter().map(|it| it.shown().to_string().len()).sum::<usize>()
            };
            self.copied_bytes += nodes.map(bytes).sum::<usize>();
        }
        if self.copied_bytes > MOST_COPIED {
            let message = format!("A plan may copy {} MiB of nodes and values.", MOST_COPIED >> 20);
            return Err(self.refuse(
                InvalidStep,
                message,
                "Make the other copies in another plan.",
            ));
        }
        Ok(())
    }

    fn subgraph_node(&mut self, name: &NodeName) -> Checked<Key> {
        let key = self.node(name)?;
        if self.draft[key].role != Role::Subgraph {
            let message = format!("The `parent` {} is not a subgraph node.", self.label(key));
            return Err(self.refuse(
                InvalidStep,
                message,
                "Leave `parent` out for the root graph.",
            ));
        }
        Ok(key)
    }

    fn of_type(&mut self, name: &str, parent: Option<Key>) -> Checked<DraftNode<'a>> {
        let (id, catalog, canvas) = (self.planned_id(parent), self.catalog, self.canvas);
        let spec = catalog.get(name);
        let is_in_page = canvas.page_types.iter().any(|page_type| page_type == name);
        if spec.map_or(is_in_page, |spec| matches!(spec.origin, Origin::Pack(_)))
            && let Some(specimen) = self.specimen(Recipe::plain(name))
        {
            let mut node = DraftNode::observed(id, &specimen.node, spec, parent);
            // The page's title is in the person's language, and changes with it.
            node.title = spec.map_or(node.title, |spec| spec.title.as_str().into());
            return Ok(node);
        }
        if let Some(spec) = spec {
            return Ok(DraftNode::of_type(id, spec, parent));
        }
        let is_malformed = catalog.skipped().any(|(skipped, _)| skipped == name);
        if is_malformed || is_in_page {
            let message = format!("Only the page knows the slots and widgets of `{name}`.");
            self.warn(
                UnknownNodeType,
                message,
                (
                    "Steps on this node are checked as they are applied.",
                    Remark::Uncatalogued { node_type: name.to_owned() },
                ),
            );
            return Ok(DraftNode::bare(id, name.to_owned(), parent));
        }
        if self.foresight.is_on() {
            self.put_off(UnknownNodeType, &format!("There is no node type `{name}`."));
            return Ok(DraftNode::bare(id, name.to_owned(), parent));
        }
        self.doubted_types.insert(name.to_owned());
        let hint = Search(|_: &Draft| catalog.nearest(name, &canvas.page_types));
        Err(self.refuse(UnknownNodeType, format!("There is no node type `{name}`."), hint))
    }

    /// Shows each value that is not the type's default.
    fn show_copied_values(&mut self, copy: Key, overrides: &[(String, Value)]) {
        let node = &self.draft[copy];
        let is_default = |widget: &Widget| {
            let spec = node.field(&widget.name).and_then(|field| field.spec.widget());
            let both = spec.zip(widget.reading.value());
            both.is_some_and(|(spec, value)| value::same(&spec.default, value))
        };
        let is_overridden =
            |widget: &Widget| overrides.iter().any(|(name, _)| *name == widget.name);
        let copied = node.widgets.iter().filter(|it| !is_default(it) && !is_overridden(it));
        let changes = copied.map(|widget| CanvasChange::SetValue {
            node: node.label(),
            widget: widget.name.clone(),
            old: None,
            new: widget.shown(),
            words: Vec::new(),
        });
        self.changes.extend(changes.map(|change| Some((self.step, change))));
    }

    /// A value that the step gives wins over a link into that widget.
    fn copy_links(&mut self, original: Key, copy: Key, overridden: &[String]) {
        if self.draft[original].parent != self.draft[copy].parent {
            return;
        }
        self.expect_inputs(original);
        for (from, Inlet { input, .. }) in self.draft.incoming(original) {
            if self.draft[copy].input(&input).is_some() && !overridden.contains(&input) {
                let (Ok(()) | Err(Refused)) = self.link(from, &Inlet { node: copy, input });
            }
        }
    }

    /// The title is in the node's label already.
    fn dress(&mut self, key: Key, properties: &[Property], mould: Option<&Mould>) {
        for new in properties.iter().filter(|it| !matches!(it, Property::Title(_))) {
            self.show(CanvasChange::SetProperty {
                node: self.label(key),
                old: None,
                new: new.clone(),
            });
        }
        let mut properties = properties.to_vec();
        if let Some(Mould { shape, .. }) = mould {
            let mut loaded = DraftNode::existing(shape, None);
            properties.retain(|it| loaded.replace(it.clone()) != *it);
        }
        if !properties.is_empty() {
            self.op(Op::SetNode { node: self.id(key), properties, settings: Vec::new() });
        }
    }
}
