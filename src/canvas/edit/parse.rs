//! From a step's `kind` and `args` to an [`Edit`].

use serde_json::Value;

use super::args::{
    Args, COUNT, FLAG, ID_OR_REF, IDS, IDS_OR_REFS, NAME, POINT, REFS, SLOT, Shape, TEXT, point,
    unwrapped,
};
use super::{Edit, GroupEdit, GroupName, Model, NewNode, NodeName, color};
use crate::canvas::graph::{Mode, Point, Rect};
use crate::canvas::nearest::nearest;
use crate::canvas::op::Property;
use crate::canvas::problem::{Problem, ProblemKind};

const TITLE_COLOR: Shape<String> =
    Shape(color::EXPECTED, |it| color::code(it.as_str()?, |palette| palette.title));
const BODY_COLOR: Shape<String> =
    Shape(color::EXPECTED, |it| color::code(it.as_str()?, |palette| palette.body));
const GROUP_COLOR: Shape<String> =
    Shape(color::EXPECTED, |it| color::code(it.as_str()?, |palette| palette.group));
const GROUP: Shape<GroupName> = Shape("a group's title or id", |it| {
    Some(GroupName { text: NAME.1(it)?, is_id: it.is_number() })
});
const SIZE: Shape<Point> = Shape("[width, height], both above zero", |it| {
    point(it).filter(|size| size.iter().all(|side| *side > 0.0))
});
const MODE: Shape<Mode> = Shape("\"active\", \"muted\" or \"bypassed\"", |it| {
    serde_json::from_value(it.as_str()?.to_ascii_lowercase().into()).ok()
});
const SETTINGS: Shape<Vec<(String, Value)>> =
    Shape("an object", |it| Some(unwrapped(it).as_object()?.clone().into_iter().collect()));
const WIDGETS: Shape<Vec<(String, Value)>> = Shape("an object of widget names and values", |it| {
    let widgets = unwrapped(it);
    let named =
        |(name, value): (&String, &Value)| Some((NAME.1(&name.as_str().into())?, value.clone()));
    widgets.as_object()?.iter().map(named).collect()
});

impl Edit {
    pub fn parse(step: usize, kind: &str, args: &Value) -> Result<Self, Problem> {
        let read = |known: &[&str]| Args::new(step, kind, args, known);
        Ok(match kind {
            "create_node" => Self::CreateNode(new_node(&read(&[
                "type",
                "ref",
                "pos",
                "widgets",
                "properties",
                "title",
                "color",
                "parent",
                "copy_of",
                "size",
                "bgcolor",
                "collapsed",
                "mode",
            ])?)?),
            "connect" => {
                let args = read(&[
                    "from_ref",
                    "from_node_id",
                    "from_slot",
                    "to_ref",
                    "to_node_id",
                    "to_slot",
                ])?;
                Self::Connect {
                    from: args.node("from_")?,
                    output: args.optional("from_slot", SLOT)?,
                    to: args.node("to_")?,
                    input: args.optional("to_slot", SLOT)?,
                }
            }
            "splice" => {
                let args = read(&["ref", "node_id", "after"])?;
                Self::Splice { node: args.node("")?, after: args.required("after", ID_OR_REF)? }
            }
            "disconnect" => {
                let args = read(&["to_ref", "to_node_id", "to_slot"])?;
                Self::Disconnect { to: args.node("to_")?, input: args.optional("to_slot", SLOT)? }
            }
            "set_widget" => {
                let args = read(&["ref", "node_id", "widget", "value"])?;
                Self::SetWidget {
                    node: args.node("")?,
                    widget: args.required("widget", NAME)?,
                    value: args.raw("value").ok_or_else(|| args.problem("needs `value`"))?.clone(),
                }
            }
            "load_input" => {
                let args = read(&["ref", "node_id", "file", "widget"])?;
                Self::LoadInput {
                    node: args.node("")?,
                    widget: args.optional("widget", NAME)?,
                    file: args.required("file", TEXT)?,
                    found: None,
                }
            }
            "press" => {
                let args = read(&["ref", "node_id", "button"])?;
                Self::Press { node: args.node("")?, button: args.required("button", NAME)? }
            }
            "update_node" => Self::UpdateNode { node: read(&["ref", "node_id"])?.node("")? },
            "move_node" => {
                let args = read(&["ref", "node_id", "pos"])?;
                Self::MoveNode { node: args.node("")?, pos: args.required("pos", POINT)? }
            }
            "delete_node" => {
                let args = read(&["ref", "node_id", "bridge"])?;
                let bridge = args.optional("bridge", FLAG)?.unwrap_or(false);
                Self::DeleteNode { node: args.node("")?, bridge }
            }
            "set_node" => {
                let args = read(&[
                    "ref",
                    "node_id",
                    "title",
                    "color",
                    "bgcolor",
                    "size",
                    "collapsed",
                    "mode",
                    "properties",
                ])?;
                let (node, properties) = (args.node("")?, properties(&args)?);
                let settings = args.optional("properties", SETTINGS)?.unwrap_or_default();
                if properties.is_empty() && settings.is_empty() {
                    return Err(args.problem(
                        "needs one of `title`, `color`, `bgcolor`, `size`, `collapsed`, `mode`, \
                         `properties`",
                    ));
                }
                Self::SetNode { node, properties, settings }
            }
            "group" => {
                let args = read(&["title", "refs", "node_ids", "color", "pos", "size"])?;
                let area = match (args.optional("pos", POINT)?, args.optional("size", SIZE)?) {
                    (Some(pos), Some(size)) => Some(Rect { pos, size }),
                    (None, None) => None,
                    _ => return Err(args.problem("takes `pos` and `size` together or not at all")),
                };
                Self::Group {
                    title: args.required("title", NAME)?,
                    nodes: members(&args, area.is_none())?,
                    area,
                    color: args.optional("color", GROUP_COLOR)?,
                }
            }
            "set_group" => {
                let args = read(&["group", "mode", "title", "color", "pos", "add", "fit"])?;
                let edit = GroupEdit {
                    mode: args.optional("mode", MODE)?,
                    title: args.optional("title", NAME)?,
                    color: args.optional("color", GROUP_COLOR)?,
                    pos: args.optional("pos", POINT)?,
                    add: args.optional("add", IDS_OR_REFS)?.unwrap_or_default(),
                    fit: args.optional("fit", FLAG)?.unwrap_or(false),
                };
                if edit == GroupEdit::default() {
                    return Err(
                        args.problem("needs one of `mode`, `title`, `color`, `pos`, `add`, `fit`")
                    );
                }
                Self::SetGroup { group: args.required("group", GROUP)?, edit }
            }
            "delete_group" => {
                let args = read(&["group", "with_nodes"])?;
                let with_nodes = args.optional("with_nodes", FLAG)?.unwrap_or(false);
                Self::DeleteGroup { group: args.required("group", GROUP)?, with_nodes }
            }
            "arrange" => {
                let args = read(&["refs", "node_ids", "group"])?;
                Self::Arrange {
                    nodes: members(&args, false)?,
                    group: args.optional("group", GROUP)?,
                }
            }
            "unpack_subgraph" => {
                Self::UnpackSubgraph { node: read(&["ref", "node_id"])?.node("")? }
            }
            "subgraph" => {
                let args = read(&["title", "refs", "node_ids", "ref"])?;
                Self::Subgraph {
                    title: args.required("title", NAME)?,
                    nodes: members(&args, true)?,
                    name: args.optional("ref", NAME)?,
                }
            }
            "get_selection" => Self::GetSelection { name: read(&["ref"])?.required("ref", NAME)? },
            "set_widget_text" => {
                let args = read(&[
                    "widget",
                    "text",
                    "ref",
                    "node_id",
                    "expected_revision",
                    "expected_page",
                ])?;
                Self::SetWidgetText {
                    node: args.optional_node("")?,
                    widget: args.required("widget", NAME)?,
                    text: args.required("text", TEXT)?,
                    expected_revision: args.optional("expected_revision", COUNT)?,
                    expected_page: args.optional("expected_page", NAME)?,
                }
            }
            _ => {
                let message = format!("`{kind}` is not a kind of canvas step.");
                let problem = Problem::new(step, ProblemKind::InvalidStep, message);
                return Err(problem.hint(nearest(kind, Self::KINDS)));
            }
        })
    }

    /// The refs and ids in arguments that could not be parsed, as far as they can be made out.
    pub(in crate::canvas) fn salvage(args: &Value, field: &str) -> Option<String> {
        NAME.1(&unwrapped(args)[field])
    }
}

fn new_node(args: &Args) -> Result<NewNode, Problem> {
    let model = match (args.optional("type", NAME)?, args.optional("copy_of", ID_OR_REF)?) {
        (Some(node_type), None) => Model::Type(node_type),
        (None, Some(original)) => Model::CopyOf(original),
        (None, None) => return Err(args.problem("needs `type` or `copy_of`")),
        (Some(_), Some(_)) => return Err(args.problem("takes `type` or `copy_of`, not both")),
    };
    let mut properties = properties(args)?;
    properties.retain(|it| !matches!(it, Property::Color(None) | Property::Bgcolor(None)));
    Ok(NewNode {
        model,
        name: args.optional("ref", NAME)?,
        pos: args.optional("pos", POINT)?,
        widgets: args.optional("widgets", WIDGETS)?.unwrap_or_default(),
        properties,
        settings: args.optional("properties", SETTINGS)?.unwrap_or_default(),
        parent: args.optional("parent", ID_OR_REF)?,
    })
}

fn properties(args: &Args) -> Result<Vec<Property>, Problem> {
    // Here `null` is a value: it takes the colour off.
    let color = |field, shape| args.raw(field).map(|_| args.optional(field, shape)).transpose();
    let palette = args.raw("color").and_then(Value::as_str).and_then(color::named);
    let body = color("bgcolor", BODY_COLOR)?.or(palette.map(|it| Some(it.body.to_owned())));
    let properties = [
        args.optional("title", NAME)?.map(Property::Title),
        color("color", TITLE_COLOR)?.map(Property::Color),
        body.map(Property::Bgcolor),
        args.optional("size", SIZE)?.map(Property::Size),
        args.optional("collapsed", FLAG)?.map(Property::Collapsed),
        args.optional("mode", MODE)?.map(Property::Mode),
    ];
    Ok(properties.into_iter().flatten().collect())
}

fn members(args: &Args, required: bool) -> Result<Vec<NodeName>, Problem> {
    let lists = [args.optional("refs", REFS)?, args.optional("node_ids", IDS)?];
    let members: Vec<_> = lists.into_iter().flatten().flatten().collect();
    if required && members.is_empty() {
        return Err(args.problem("needs at least one node in `refs` or `node_ids`"));
    }
    Ok(members)
}
