//! How large the page will make a node. Text is not measured, so widths err on the wide side.

use crate::canvas::draft::{CONTROL, DraftNode, Role, Socket};
use crate::canvas::graph::{Point, Rect, Widget};

pub const TITLE_BAR: f64 = 30.0;
const CHAR_WIDTH: f64 = 7.2;
const SLOT_ROW: f64 = 20.0;
/// What a picture adds to a node, once there is one to show.
const PICTURE: f64 = 230.0;

/// The body of a new node.
pub fn estimate(node: &DraftNode, vue_nodes: bool) -> Point {
    if node.role == Role::Reroute {
        return [75.0, 26.0];
    }
    let widest = |names: &mut dyn Iterator<Item = &str>| {
        names.map(|name| name.chars().count()).max().unwrap_or(0) as f64 * CHAR_WIDTH
    };
    let label = |socket: &'_ Socket| socket.name.rsplit('.').next().unwrap_or_default().to_owned();
    let sockets: Vec<_> = node.sockets().map(label).collect();
    let slots = widest(&mut sockets.iter().map(String::as_str))
        + widest(&mut node.outputs.iter().map(|output| &*output.name));
    let title = widest(&mut [node.spec.map_or(&*node.title, |spec| &spec.title)].into_iter());
    let mut width = (slots + 45.0).max(title + 40.0).max(140.0);
    let mut height = sockets.len().max(node.outputs.len()).max(1) as f64 * SLOT_ROW + 6.0;
    if !node.widgets.is_empty() {
        let inputs = node.widgets.iter().filter(|widget| node.input(&widget.name).is_some());
        let labels = widest(&mut inputs.map(|widget| widget.name.as_str()));
        width = width.max(labels + 104.0).max(210.0) + 60.0;
        let rows = |vue| node.widgets.iter().map(|widget| row(widget, vue)).sum::<f64>();
        // A Vue node starts at its classic size, and grows if it must.
        height += 8.0 + rows(false).max(rows(vue_nodes));
    }
    let least = node.widgets.iter().map(least_size).chain([least_size_of(node, vue_nodes)]);
    least.fold([width, height], |size, least| [size[0].max(least[0]), size[1].max(least[1])])
}

/// All that a node covers or soon will: its title bar, and the picture that a run puts in it.
pub fn footprint(node: &DraftNode) -> Rect {
    let Rect { pos, size: [width, height] } = node.area;
    let shows_picture = node.spec.is_some_and(|spec| {
        let takes_images = spec
            .inputs
            .first()
            .is_some_and(|it| matches!(&*it.slot_type, "IMAGE" | "MASK" | "VIDEO"));
        spec.is_output && takes_images
            || spec.name.starts_with("LoadImage")
            || spec.name == "LoadVideo"
    });
    let size = match () {
        () if node.collapsed => [width.min(node.title.len() as f64 * CHAR_WIDTH + 80.0), 0.0],
        () if shows_picture && height < PICTURE => [width.max(210.0), height + PICTURE],
        () => [width, height],
    };
    Rect { pos, size }.grown(0.0, TITLE_BAR)
}

/// What a node covers now. Its centre decides which groups it is in.
pub fn bounds(node: &DraftNode) -> Rect {
    let as_it_was =
        node.model.filter(|it| it.collapsed == node.collapsed && it.area.size == node.area.size);
    let measured = as_it_was.and_then(|it| {
        Some(it.bounds?.moved([0, 1].map(|axis| node.area.pos[axis] - it.area.pos[axis])))
    });
    measured.unwrap_or_else(|| {
        if node.collapsed { footprint(node) } else { node.area.grown(0.0, TITLE_BAR) }
    })
}

pub fn output_at(node: &DraftNode, output: usize) -> Point {
    [bounds(node).right(), row_at(node, output)]
}

/// Widgets come below the sockets of both sides.
pub fn input_at(node: &DraftNode, name: &str) -> Point {
    let among_widgets = || {
        let above = node.sockets().count().max(node.outputs.len());
        node.widgets.iter().position(|it| it.name == name).map(|row| above + row)
    };
    let row = node.sockets().position(|it| it.name == name).or_else(among_widgets);
    [node.area.pos[0], row_at(node, row.unwrap_or_default())]
}

fn row_at(node: &DraftNode, row: usize) -> f64 {
    let below_title = ((row as f64 + 0.7) * SLOT_ROW).min(node.area.size[1]);
    node.area.pos[1] + if node.collapsed { -TITLE_BAR / 2.0 } else { below_title }
}

fn row(widget: &Widget, vue_nodes: bool) -> f64 {
    match (is_multiline(widget), vue_nodes) {
        (true, false) => 54.0,
        (true, true) => 72.0,
        (false, false) => 24.0,
        (false, true) if widget.name.starts_with(CONTROL) => 0.0,
        (false, true) => 28.0,
    }
}

fn is_multiline(widget: &Widget) -> bool {
    widget.widget_type == "customtext"
}

/// Editors and viewers ask for room of their own.
fn least_size(widget: &Widget) -> Point {
    match widget.widget_type.as_str() {
        "customtext" => [400.0, 200.0],
        "load_3d" | "bounding_boxes" | "bounding_box" | "compositor" | "imagecompare" => {
            [420.0, 600.0]
        }
        _ => [0.0; 2],
    }
}

/// The frontend's scripts add players and viewers to these.
fn least_size_of(node: &DraftNode, vue_nodes: bool) -> Point {
    const WITH_PLAYER: Point = [330.0, 140.0];
    match &*node.node_type {
        "CreateCameraInfo" | "Painter" | "Preview3D" | "SaveGLB" => [450.0, 550.0],
        "LoadImageOutput" | "PreviewAny" | "SaveText" | "WebcamCapture" => [285.0, 185.0],
        "LoadAudio" | "PreviewAudio" | "RecordAudio" => WITH_PLAYER,
        name if name.starts_with("SaveAudio") => WITH_PLAYER,
        _ if vue_nodes => [225.0, 0.0],
        _ => [0.0; 2],
    }
}
