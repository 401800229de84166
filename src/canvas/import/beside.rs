//! Where an imported workflow goes: as it was arranged, to the right of what is there.

use super::Decoded;
use crate::canvas::graph::Rect;

const GAP: f64 = 120.0;

/// Moves the root graph. The insides of a subgraph have a canvas of their own.
pub fn put_beside(decoded: &mut Decoded, taken: Rect) {
    let nodes = decoded.nodes.iter_mut().filter(|node| node.id.parent().is_none());
    let frames = decoded.frames.iter_mut().map(|frame| &mut frame.group.area);
    let areas: Vec<_> = nodes.map(|node| &mut node.area).chain(frames).collect();
    let Some(Rect { pos: [x, y], .. }) = Rect::around(areas.iter().map(|area| **area)) else {
        return;
    };
    // By whole tens, so that what was on the grid stays on it.
    let offset = [taken.right() + GAP - x, taken.pos[1] - y].map(|it| (it / 10.0).round() * 10.0);
    for area in areas {
        *area = area.moved(offset);
    }

    let wires = decoded.wires.iter_mut().filter(|(to, _)| to.node.parent().is_none());
    let forms = decoded.forms.iter_mut().filter(|(id, _)| id.parent().is_none());
    let loose = forms.flat_map(|(_, form)| &mut form.loose_links).map(|link| &mut link.wire);
    for dot in wires.map(|(_, wire)| wire).chain(loose).flat_map(|wire| &mut wire.dots) {
        dot.pos = [dot.pos[0] + offset[0], dot.pos[1] + offset[1]];
    }
}
