//! `unpack_subgraph`.

use indexmap::IndexMap;

use super::{Checked, Mark, Refused, Simulation};
use crate::canvas::change::{CanvasChange, LinkLoss};
use crate::canvas::draft::{DraftGroup, Key, Role};
use crate::canvas::edit::NodeName;
use crate::canvas::graph::{Frame, Mode, Point, Rect};
use crate::canvas::op::{Op, Property};
use crate::canvas::problem::ProblemKind::InvalidStep;

impl Simulation<'_> {
    pub(super) fn unpack_subgraph(&mut self, node: &NodeName) -> Checked {
        let host = self.node(node)?;
        if self.draft[host].role != Role::Subgraph {
            let message = format!("{} is not a subgraph node.", self.label(host));
            return Err(self.refuse(InvalidStep, message, "Its type is `Subgraph` if it is one."));
        }
        self.check_copy(host, None)?;
        self.lay_out_new_nodes();
        for member in self.draft.family(host) {
            self.expect_identity(member);
            self.expect_inputs(member);
        }
        self.expect_feeds(host);
        let offset = self.make_room_for_contents(host)?;

        // What was set on these nodes lives on in their heirs, though they go.
        self.mark(Mark::Run);
        self.show(CanvasChange::DeleteNode { node: self.label(host) });
        let fed = self.draft[host].feeds.iter().map(|(_, to)| to.clone());
        for to in Vec::from_iter(self.draft.incoming(host).into_iter().map(|(_, to)| to).chain(fed))
        {
            let lost = self.draft.describe(&to);
            lost.map(|link| {
                self.show(CanvasChange::RemoveLink { link, cause: LinkLoss::NodeDeleted })
            });
        }
        let stem = self.planned_id(self.draft[host].parent);
        let heirs = self.draft.copy_out(host, &stem);
        self.bring_out(host, &heirs, stem.leaf(), offset);
        let ends = self.draft.hand_over(host, &heirs);
        let links = Vec::from_iter(ends.iter().filter_map(|to| self.draft.describe(to)));
        self.op(Op::Unpack {
            node: self.id(host),
            heirs: heirs.iter().map(|(key, heir)| (self.id(*key), self.id(*heir))).collect(),
            offset,
            links: links.iter().map(|link| (link.from.id.clone(), link.to.id.clone())).collect(),
        });
        links.into_iter().for_each(|link| _ = self.show(CanvasChange::AddLink { link }));
        self.placement.note_move(self.step);

        // What was switched off stays so.
        let mode = self.draft[host].mode;
        let mut awake = Vec::from_iter(heirs.into_values());
        awake.retain(|heir| mode != Mode::Active && self.draft[*heir].mode == Mode::Active);
        awake
            .into_iter()
            .try_for_each(|heir| self.set_properties(heir, &[Property::Mode(mode)], &[]))
    }

    /// Gives the offset that puts the contents where the subgraph node is.
    fn make_room_for_contents(&mut self, host: Key) -> Checked<Point> {
        let (inner, outer) =
            (self.layout(Some(host))?.sheet, self.layout(self.draft[host].parent)?);
        let tiles = inner.nodes.iter().filter(|it| it.centre.is_some()).chain(&inner.frames);
        let contents = Rect::around(tiles.map(|it| it.room)).unwrap_or_default();
        let (node, mut sheet) =
            (outer.nodes.get_index_of(&host).ok_or(Refused)?, outer.sheet.clone());
        let pos = sheet.nodes[node].room.pos;
        if !sheet.swell(node, Rect { pos, ..contents }) {
            let message = format!("The nodes of {} may cover others.", self.label(host));
            self.warn(
                InvalidStep,
                message,
                "Pinned nodes or groups leave no room. Add an `arrange` step.",
            );
        }
        self.adopt_layout(&outer, &sheet, None);
        Ok([0, 1].map(|axis| pos[axis] - contents.pos[axis]))
    }

    fn bring_out(&mut self, host: Key, heirs: &IndexMap<Key, Key>, stem: &str, offset: Point) {
        for &heir in heirs.values() {
            self.draft[heir].area = self.draft[heir].area.moved(offset);
            let node = &self.draft[heir];
            self.show(CanvasChange::AddNode {
                node: node.label(),
                area: node.area,
                inputs: node.sockets().map(|it| it.name.to_string()).collect(),
                outputs: node.outputs.iter().map(|it| it.name.to_string()).collect(),
            });
        }
        let inner = self.draft.standing_groups().filter(|(_, group)| group.parent == Some(host));
        for group in Vec::from_iter(inner.map(|(_, group)| group.clone())) {
            let frame = Frame { area: group.frame.area.moved(offset), ..group.frame };
            self.show(CanvasChange::AddGroup { title: frame.title.clone(), area: frame.area });
            let id = format!("{stem}.{}", group.id);
            self.draft.groups.push(DraftGroup::new(id, self.draft[host].parent, frame));
        }
    }
}
