import type { Op } from "../../wire.js";
import type { OpOf, Step } from "../step.js";
import { connect } from "./connect.js";
import { create } from "./create.js";
import { deleteNode } from "./delete.js";
import { disconnect } from "./disconnect.js";
import { fold } from "./fold.js";
import { group } from "./group.js";
import { enclose, finish } from "./loading.js";
import { press } from "./press.js";
import { deleteGroup, lineUpDots, setGroup } from "./set-group.js";
import { move, setNode } from "./set-node.js";
import { setWidget } from "./set-widget.js";
import { unpack } from "./unpack.js";
import { update } from "./update.js";

/** Each op reads its effect back, and throws if there is none. The journal sees to its undo. */
const OPS: { [Name in Op["op"]]: (op: OpOf<Name>, step: Step) => void } = {
  create,
  connect,
  disconnect,
  set_widget: setWidget,
  press,
  update,
  move,
  set_node: setNode,
  delete: deleteNode,
  group,
  set_group: setGroup,
  delete_group: deleteGroup,
  line_up_dots: lineUpDots,
  unpack,
  fold,
  enclose,
  finish,
};

export function applyOp<Name extends Op["op"]>(op: OpOf<Name> & { op: Name }, step: Step): void {
  OPS[op.op](op, step);
}
