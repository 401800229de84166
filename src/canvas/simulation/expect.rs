//! What each step expects of the things that it touches: facts of the canvas as it was proposed on.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::Simulation;
use crate::canvas::draft::{Inlet, Key};
use crate::canvas::graph::{Canvas, Node, NodeId, Target};
use crate::canvas::op::{Expectation, Fact, Property};

#[derive(Default)]
pub struct Ledger {
    /// What each node of the canvas feeds. Few plans ask.
    feeds: OnceCell<HashMap<NodeId, Vec<Target>>>,
    /// The last step that expects each node to be itself.
    identified: HashMap<Key, usize>,
    /// The step that takes a node's id away. What later steps expect of the node is checked there.
    folded: HashMap<Key, usize>,
}

impl Ledger {
    pub fn note_fold(&mut self, key: Key, step: usize) {
        self.folded.entry(key).or_insert(step);
    }
}

impl<'a> Simulation<'a> {
    pub(super) fn expect_identity(&mut self, key: Key) {
        let step = self.checking_step(key);
        if self.expected.identified.insert(key, step) != Some(step) && !self.draft[key].is_edge() {
            self.expect(key, |it| {
                Some(Fact::Identity { node_type: it.node_type.clone(), birth: it.birth })
            });
        }
    }

    pub(super) fn expect_widget(&mut self, key: Key, name: &str) {
        if !self.draft.changes_by_itself(key, name) {
            self.expect(key, |node| {
                let widget = node.widgets.iter().find(|widget| widget.name == name)?;
                Some(Fact::Widget { name: widget.name.clone(), reading: widget.reading.clone() })
            });
        }
    }

    pub(super) fn expect_setting(&mut self, key: Key, name: &str) {
        self.expect(key, |node| {
            let (name, reading) = node.settings.iter().find(|(known, _)| known == name)?.clone();
            Some(Fact::Setting { name, reading })
        });
    }

    pub(super) fn expect_input(&mut self, to: &Inlet) {
        self.expect_identity(to.node);
        self.expect(to.node, |node| {
            let input = node.inputs.iter().find(|input| input.name == to.input)?;
            Some(Fact::Input { name: input.name.clone(), link: input.link.clone() })
        });
    }

    pub(super) fn expect_feeds(&mut self, key: Key) {
        let Some(node) = self.draft[key].original else { return };
        let feeds = self.expected.feeds.get_or_init(|| feeds_of(self.canvas));
        let targets = feeds.get(&node.id).cloned().unwrap_or_default();
        self.expect(key, |_| Some(Fact::Feeds { targets }));
    }

    pub(super) fn expect_position(&mut self, key: Key) {
        self.expect(key, |node| Some(Fact::Position { pos: node.area.pos }));
    }

    /// The size aside, which the page itself adjusts as slots and previews come and go.
    pub(super) fn expect_property(&mut self, key: Key, like: &Property) {
        self.expect(key, |node| {
            let property = match like {
                Property::Title(_) => Property::Title(node.title.clone()),
                Property::Color(_) => Property::Color(node.color.clone()),
                Property::Bgcolor(_) => Property::Bgcolor(node.bgcolor.clone()),
                Property::Collapsed(_) => Property::Collapsed(node.collapsed),
                Property::Mode(_) => Property::Mode(node.mode),
                Property::Size(_) => return None,
            };
            Some(Fact::Property { property })
        });
    }

    pub(super) fn expect_inputs(&mut self, node: Key) {
        let names: Vec<_> =
            self.draft[node].inputs.iter().map(|input| input.name.to_string()).collect();
        names.into_iter().for_each(|input| self.expect_input(&Inlet { node, input }));
    }

    /// The values of its inputs. Other widgets of a known type show results, which a run changes.
    pub(super) fn expect_values(&mut self, key: Key) {
        let node = &self.draft[key];
        let shows_results =
            |name: &str| node.spec.is_some_and(|spec| spec.is_output) && node.field(name).is_none();
        let names = node.widgets.iter().map(|widget| widget.name.clone());
        for name in names.filter(|name| !shows_results(name)).collect::<Vec<_>>() {
            self.expect_widget(key, &name);
        }
    }

    fn checking_step(&self, key: Key) -> usize {
        self.expected.folded.get(&key).copied().unwrap_or(self.step)
    }

    fn expect(&mut self, key: Key, fact: impl FnOnce(&'a Node) -> Option<Fact>) {
        let Some(node) = self.draft[key].original else { return };
        let expectation = fact(node).map(|fact| Expectation { node: node.id.clone(), fact });
        self.steps.entry(self.checking_step(key)).or_default().expects.extend(expectation);
    }
}

fn feeds_of(canvas: &Canvas) -> HashMap<NodeId, Vec<Target>> {
    let mut feeds = HashMap::<_, Vec<_>>::new();
    for node in &canvas.nodes {
        for input in &node.inputs {
            let Some(source) = &input.link else { continue };
            let target = Target { node: node.id.clone(), input: input.name.clone() };
            feeds.entry(source.node.clone()).or_default().push(target);
        }
    }
    feeds
}
