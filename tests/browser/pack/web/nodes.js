import { afterCall, app, INPUT, widget } from "./hooks.js";

function onConnected(node, hook) {
  afterCall(node, "onConnectionsChange", (side, slot, connected) => {
    if (side === INPUT && connected) hook(slot);
  });
}

const scripts = {
  /** Throws when `text` becomes "boom", and when its input `trap` is connected. */
  TestThrows(node) {
    afterCall(widget(node, "text"), "callback", (value) => {
      if (value === "boom") throw new Error("TestThrows: boom");
    });
    onConnected(node, (slot) => {
      if (node.inputs[slot].name === "trap") throw new Error("TestThrows: trap");
    });
  },

  /** Removes each incoming link as soon as it is made. */
  TestDropsLink(node) {
    onConnected(node, (slot) => node.disconnectInput(slot));
  },

  /** Counts its widgets' callbacks in `node.calls`, and `onWidgetChanged` in `node.changes`. */
  TestCounter(node) {
    Object.assign(node, { calls: 0, changes: 0 });
    for (const each of node.widgets) afterCall(each, "callback", () => node.calls++);
    afterCall(node, "onWidgetChanged", () => node.changes++);
  },

  /** Has an input, an output and a widget that the catalog does not know. */
  TestScriptSlots(node) {
    node.addInput("extra_in", "IMAGE");
    node.addOutput("extra_out", "IMAGE");
    node.addWidget("text", "extra_text", "", () => {});
  },
};

app.registerExtension({
  name: "Duddy.TestPack",
  nodeCreated: (node) => scripts[node.comfyClass]?.(node),
  getCustomWidgets: () => ({
    TEST_COLOUR: (node, name, [, options]) => ({
      widget: node.addCustomWidget({
        type: "test_colour",
        name,
        value: options.default,
        options: {},
        draw(context, _node, width, y, height) {
          context.fillStyle = this.value;
          context.fillRect(15, y, width - 30, height);
        },
      }),
    }),
  }),
});
