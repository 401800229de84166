//! Runs a plan's canvas steps on a draft of the canvas. That one pass yields the problems, the
//! changes that the person is shown, and the page's work with what it expects to find.

mod aiming;
mod amended;
mod arrange;
mod bundles;
mod create;
mod expect;
mod foresight;
mod groups;
mod hints;
mod inputs;
mod joining;
mod links;
mod loading;
mod names;
mod nodes;
mod placement;
mod renew;
mod review;
mod rewire;
mod rows;
mod running;
mod scripts;
mod secrets;
mod slots;
mod undone;
mod unpack;
mod values;
mod widgets;

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

pub use self::amended::Amendment;
use self::hints::{Hint, MOST_HINTS, Search};
use self::placement::Placement;
pub use self::undone::correct_for_undo;
use super::aim::Steering;
use super::catalog::Catalog;
use super::change::{CanvasChange, Link, NodeLabel};
use super::draft::{Draft, Inlet, Key};
use super::edit::Edit;
use super::graph::{Canvas, NodeId, NodeIdentity, Rect};
use super::net::{Caused, Net};
use super::op::{CanvasStep, Op};
use super::price::PaidNode;
use super::problem::{Problem, ProblemKind};
use super::remark::Thing;
use super::specimen::{Moulds, Recipe, Specimens};
use super::word_diff::WordDiffer;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The refs that earlier plans gave.
    pub refs: &'a IndexMap<String, NodeIdentity>,
    /// Where the nodes of other unfinished plans will land.
    pub reserved: &'a [Rect],
    /// For imports: accept, with a warning, all that the frontend would load.
    pub as_loading: bool,
    pub moulds: &'a Moulds,
    pub specimens: &'a Specimens,
}

#[derive(Debug, Default)]
pub struct Simulated {
    pub steps: BTreeMap<usize, CanvasStep>,
    /// For each `execute` that has `to` or `sweep`.
    pub steerings: BTreeMap<usize, Steering>,
    /// The net difference, up to each run and from the last one on.
    pub changes: Vec<Caused>,
    /// Whether any step changes anything, if only for a while.
    pub edits: bool,
    /// Texts that the steps write and nobody may be shown, whatever their widgets are called.
    pub secrets: HashSet<String>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The refs that this plan gives.
    pub refs: IndexMap<String, NodeId>,
    /// Whether a step names a node by its id or by an earlier plan's ref.
    pub names_existing_nodes: bool,
    /// The nodes that each step names.
    pub named: BTreeMap<usize, Vec<NodeId>>,
    /// The types for which a fresh catalog entry might lift a problem or a warning.
    pub doubted_types: Vec<String>,
    /// The nodes that the page should make, so that another pass can tell more.
    pub recipes: Vec<Recipe>,
}

pub struct Simulation<'a> {
    canvas: &'a Canvas,
    catalog: &'a Catalog,
    context: Context<'a>,
    draft: Draft<'a>,
    /// The index of the step under way.
    step: usize,
    steps: BTreeMap<usize, CanvasStep>,
    steerings: BTreeMap<usize, Steering>,
    /// A change that a later step makes pointless is taken out again.
    changes: Vec<Option<(usize, CanvasChange)>>,
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
    hints_left: usize,
    skipped_a_step: bool,
    refs: IndexMap<String, names::Given>,
    names_existing_nodes: bool,
    named: BTreeMap<usize, Vec<NodeId>>,
    /// By step and widget.
    amended: HashMap<(usize, String), Value>,
    doubted_types: IndexSet<String>,
    recipes: IndexSet<Recipe>,
    /// The last step that changed each node's links or values.
    touched: HashMap<Key, usize>,
    /// Nodes that a refused step might have reshaped.
    unsettled: HashSet<Key>,
    expected: expect::Ledger,
    copied_bytes: usize,
    /// The names that `load_input` steps put in the input folder.
    coming_inputs: Vec<Value>,
    /// The last step that set each widget.
    values_set: IndexMap<Inlet, usize>,
    /// What bears on the net difference, by the length of `changes` at the time.
    marks: Vec<(usize, Mark)>,
    secrets: secrets::Ledger,
    loaded: loading::Ledger<'a>,
    /// The files that earlier steps fetch.
    coming_models: HashSet<String>,
    /// Whether an earlier step installs a pack.
    awaits_pack: bool,
    placement: Placement,
    layout_work: usize,
    arrangements: usize,
    differ: WordDiffer,
    foresight: foresight::Foresight,
}

enum Mark {
    Run,
    Switch(NodeId, String),
    Shift(Box<Link>, String),
}

/// The step cannot go on, and a problem says why: its own, or an earlier step's.
struct Refused;

type Checked<T = ()> = Result<T, Refused>;

impl<'a> Simulation<'a> {
    pub fn new(canvas: &'a Canvas, catalog: &'a Catalog, context: Context<'a>) -> Self {
        let draft = Draft::new(canvas, catalog);
        Self {
            canvas,
            catalog,
            context,
            expected: expect::Ledger::default(),
            draft,
            step: 0,
            steps: BTreeMap::new(),
            steerings: BTreeMap::new(),
            changes: Vec::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
            hints_left: MOST_HINTS,
            skipped_a_step: false,
            refs: IndexMap::new(),
            names_existing_nodes: false,
            named: BTreeMap::new(),
            amended: HashMap::new(),
            doubted_types: IndexSet::new(),
            recipes: IndexSet::new(),
            touched: HashMap::new(),
            unsettled: HashSet::new(),
            copied_bytes: 0,
            coming_inputs: Vec::new(),
            values_set: IndexMap::new(),
            marks: Vec::new(),
            secrets: secrets::Ledger::default(),
            loaded: loading::Ledger::default(),
            coming_models: HashSet::new(),
            awaits_pack: false,
            placement: Placement::default(),
            layout_work: 0,
            arrangements: 0,
            differ: WordDiffer::default(),
            foresight: foresight::Foresight::default(),
        }
    }

    pub fn step(&mut self, index: usize, edit: &Edit) {
        self.step = index;
        self.steps.entry(index).or_default();
        let (Ok(()) | Err(Refused)) = match edit {
            Edit::CreateNode(new) => self.create_node(new),
            Edit::Connect { from, output, to, input } => {
                self.connect(from, output.as_ref(), to, input.as_ref())
            }
            Edit::Splice { node, after } => self.splice(node, after),
            Edit::Disconnect { to, input } => self.disconnect(to, input.as_ref()),
            Edit::SetWidget { node, widget, value } => {
                self.node(node).and_then(|key| self.set_widget(key, widget, value))
            }
            Edit::LoadInput { node, widget, found, .. } => {
                self.load_input(node, widget.as_deref(), found.as_ref())
            }
            Edit::Press { node, button } => self.press(node, button),
            Edit::UpdateNode { node } => self.update_node(node),
            Edit::MoveNode { node, pos } => self.move_node(node, *pos),
            Edit::DeleteNode { node, bridge } => self.delete_node(node, *bridge),
            Edit::SetNode { node, properties, settings } => {
                self.set_node(node, properties, settings)
            }
            Edit::Group { title, nodes, color, area } => {
                self.group(title, nodes, color.as_deref(), *area)
            }
            Edit::SetGroup { group, edit } => self.set_group(group, edit),
            Edit::DeleteGroup { group, with_nodes } => self.delete_group(group, *with_nodes),
            Edit::Arrange { nodes, group } => self.arrange(nodes, group.as_ref()),
            Edit::UnpackSubgraph { node } => self.unpack_subgraph(node),
            Edit::Subgraph { title, nodes, name } => self.subgraph(title, nodes, name.as_deref()),
            Edit::GetSelection { name } => self.name_selection(name),
            Edit::SetWidgetText { node, widget, text, .. } => {
                self.set_widget_text(node.as_ref(), widget, text)
            }
        };
        self.foresight.end_step();
    }

    /// Passes over a step that did not parse, so that later ones are not blamed for its fault.
    pub fn skip(&mut self, index: usize, args: &Value) {
        self.step = index;
        self.skipped_a_step = true;
        self.excuse(args);
    }

    /// The graph runs as it is now, so what has changed so far counts whatever comes later.
    pub fn run(&mut self) {
        self.mark(Mark::Run);
        self.find_carriers();
    }

    /// The nodes that would cost money if the graph ran now.
    pub fn paid_nodes(&self) -> Vec<PaidNode> {
        self.draft.paid_nodes()
    }

    pub fn finish(mut self) -> Simulated {
        self.review();
        self.finish_loading();
        let secrets = self.withhold_secrets();
        self.place();
        let adds_only = self.context.as_loading && !self.names_existing_nodes;
        self.steps.values_mut().for_each(|step| step.adds_only = adds_only);
        self.problems.sort_by_key(|problem| problem.step);
        self.warnings.sort_by_key(|warning| warning.step);
        Simulated {
            refs: self.refs_to_keep(),
            secrets,
            edits: self.changes.iter().any(Option::is_some),
            changes: self.net_changes(),
            steps: self.steps,
            steerings: self.steerings,
            problems: self.problems,
            warnings: self.warnings,
            names_existing_nodes: self.names_existing_nodes,
            named: self.named,
            doubted_types: self.doubted_types.into_iter().collect(),
            recipes: self.recipes.into_iter().collect(),
        }
    }

    fn mark(&mut self, mark: Mark) {
        self.marks.push((self.changes.len(), mark));
    }

    fn net_changes(&mut self) -> Vec<Caused> {
        let mut net = Net::default();
        let mut marks = std::mem::take(&mut self.marks).into_iter().peekable();
        for (at, logged) in std::mem::take(&mut self.changes).into_iter().chain([None]).enumerate()
        {
            while let Some((_, mark)) = marks.next_if(|(due, _)| *due <= at) {
                match mark {
                    Mark::Run => net.seal(),
                    Mark::Switch(node, combo) => net.reset_children(&node, &combo),
                    Mark::Shift(link, input) => net.shift(&link, &input),
                }
            }
            logged.into_iter().for_each(|(step, change)| net.add(step, change));
        }
        net.into_changes()
    }

    fn op(&mut self, op: Op) {
        self.steps.entry(self.step).or_default().ops.push(op);
    }

    /// Gives the change's place in the list.
    fn show(&mut self, change: CanvasChange) -> usize {
        self.changes.push(Some((self.step, change)));
        self.changes.len() - 1
    }

    fn touch(&mut self, key: Key) {
        self.touched.insert(key, self.step);
    }

    fn label(&self, key: Key) -> NodeLabel {
        self.draft[key].label()
    }

    fn widget_thing(&self, at: &Inlet) -> Thing {
        Thing::Widget { node: self.label(at.node), name: at.input.clone() }
    }

    fn id(&self, key: Key) -> NodeId {
        self.draft[key].id.clone()
    }

    fn refuse(&mut self, kind: ProblemKind, message: String, hint: impl Hint<'a>) -> Refused {
        if self.foresight.may_mend(kind) {
            self.put_off(kind, &message);
            return Refused;
        }
        let problem = self.problem(kind, message, hint);
        self.problems.push(problem);
        Refused
    }

    fn warn(&mut self, kind: ProblemKind, message: String, hint: impl Hint<'a>) {
        let warning = self.problem(kind, message, hint);
        self.warnings.push(warning);
    }

    /// Refuses, unless the plan is an import.
    fn object(&mut self, kind: ProblemKind, message: String, hint: impl Hint<'a>) -> Checked {
        if self.foresight.may_mend(kind) {
            self.put_off(kind, &message);
            return Ok(());
        }
        if !self.context.as_loading {
            return Err(self.refuse(kind, message, hint));
        }
        self.warn(kind, message, hint);
        Ok(())
    }

    fn problem(&mut self, kind: ProblemKind, message: String, hint: impl Hint<'a>) -> Problem {
        let remark = hint.remark().cloned().map(Box::new);
        Problem { hint: hint.write(self), remark, ..Problem::new(self.step, kind, message) }
    }
}

/// The nodes that would cost money if this canvas ran.
pub fn paid_nodes(canvas: &Canvas, catalog: &Catalog) -> Vec<PaidNode> {
    Draft::new(canvas, catalog).paid_nodes()
}
