// What the scripts of real packs do to nodes of ComfyUI's catalog, a habit or two for each node.

import { afterCall, app, INPUT, linkInto, widget } from "./hooks.js";

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const others = (node) => node.graph.nodes.filter((other) => other !== node);

function addRow(node, value) {
  node.rowCount += 1;
  node.addCustomWidget({
    type: "custom",
    name: `lora_${node.rowCount}`,
    value: { ...value },
    options: {},
    draw() {
      this.value.second ??= null;
    },
    serializeValue() {
      const { second: _, ...sent } = this.value;
      return sent;
    },
  });
}

const FORMATS = { gif: {}, mp4: { crf: 19, depth: 8 }, webm: { crf: 30 } };

const ACTS = {
  retitle(node) {
    for (const other of others(node)) other.title = "Meddled";
    node.graph.add(new window.LiteGraph.LGraphGroup("Meddled"));
  },
  async "mute later"(node) {
    await pause(300);
    for (const other of others(node)) other.mode = 2;
  },
  cut(node) {
    for (const other of others(node)) if (other.type === "SaveImage") other.disconnectInput(0);
  },
  "cut later": (node) => setTimeout(() => ACTS.cut(node), 200),
  delete(node) {
    for (const other of others(node)) if (other.type === "ImageInvert") node.graph.remove(other);
  },
};

const habits = {
  /** Rows that are objects, made from saved values, numbered by a counter and filled in by drawing. */
  TestRows(node) {
    Object.assign(node, { rowCount: 0, serialize_widgets: true });
    node.addWidget("button", "Add row", null, (_value, _canvas, _node, _pos, event) => {
      new window.LiteGraph.ContextMenu(["one", "two"], { event });
    });
    afterCall(node, "onConfigure", ({ widgets_values }) => {
      for (const value of widgets_values ?? []) if (value?.lora) addRow(node, value);
      widget(node, "Add row").value = null;
    });
  },

  /** Has as many inputs as `count` says once its button is pressed. Other buttons queue a run. */
  TestStack(node) {
    node.addWidget("button", "Update inputs", null, () => {
      const images = () => node.inputs.filter(({ name }) => name.startsWith("image_"));
      const { value } = widget(node, "count");
      while (images().length > value) node.removeInput(node.inputs.indexOf(images().at(-1)));
      while (images().length < value) node.addInput(`image_${images().length + 1}`, "IMAGE");
    });
    node.addWidget("button", "Run", null, () => app.queuePrompt(0));
    node.addWidget("button", "Run later", null, async () => {
      await fetch("/api/settings");
      await window.comfyAPI.api.api.queuePrompt(0, await app.graphToPrompt());
    });
  },

  /** A moment after a link comes or goes: drops its empty inputs, adds one, and numbers them anew. */
  TestGrows(node) {
    afterCall(node, "onConnectionsChange", async (side) => {
      if (side !== INPUT || app.configuringGraph) return;
      // A test may stand in for a timer that Duddy knows nothing of.
      await (node.gate ?? pause(60));
      if (!node.graph) return;
      for (let slot = node.inputs.length - 1; slot >= 0; slot -= 1) {
        if (!linkInto(node, slot)) node.removeInput(slot);
      }
      node.addInput("", "*");
      node.inputs.forEach((input, slot) => {
        input.name = `in_${slot + 1}`;
      });
    });
  },

  /** Moves the input that was linked last to the top, making its links anew. */
  TestSorts(node) {
    let isSorting = false;
    afterCall(node, "onConnectionsChange", (side, slot, connected, link) => {
      if (side !== INPUT || !connected || !link || slot === 0 || isSorting) return;
      if (app.configuringGraph) return;
      const first = node.inputs[slot].name;
      setTimeout(() => {
        if (!node.graph) return;
        isSorting = true;
        const sockets = node.inputs.map(({ name }, index) => [name, linkInto(node, index)]);
        while (node.inputs.length > 0) node.removeInput(0);
        sockets.sort(([a], [b]) => Number(b === first) - Number(a === first));
        for (const [name, old] of sockets) {
          node.addInput(name, "IMAGE");
          node.graph.getNodeById(old?.origin_id)?.connect(old.origin_slot, node, name);
        }
        isSorting = false;
      });
    });
  },

  /** Each format brings widgets of its own, and the values are saved by name. */
  TestFormats(node) {
    const format = widget(node, "format");
    afterCall(format, "callback", () => {
      for (const old of node.widgets.slice(2)) node.removeWidget(old);
      for (const [name, value] of Object.entries(FORMATS[format.value] ?? {})) {
        node.addWidget("number", name, value, () => {}, { min: 0, max: 51, step2: 1 });
      }
    });
    afterCall(node, "onSerialize", (saved) => {
      saved.widgets_values = Object.fromEntries(node.widgets.map((it) => [it.name, it.value]));
    });
    afterCall(node, "onConfigure", ({ widgets_values: values }) => {
      if (!values?.format) return;
      format.value = values.format;
      format.callback();
      for (const each of node.widgets) each.value = values[each.name] ?? each.value;
    });
  },

  /** Each kind has a widget `value` of its own, which is added before the last one goes. */
  TestRetypes(node) {
    const kind = widget(node, "kind");
    const retype = () => {
      const old = node.widgets[1];
      node.addWidget(kind.value, "value", old?.value ?? "1", () => {});
      if (old) node.widgets.splice(1, 1);
    };
    retype();
    afterCall(kind, "callback", retype);
  },

  /** Its menu adds the choice to the text, and goes on showing its caption. */
  TestPicks(node) {
    Object.defineProperty(widget(node, "word"), "value", {
      get: () => "Pick a word",
      set(word) {
        if (word !== "Pick a word") widget(node, "text").value += word;
      },
    });
  },

  /** Edits other nodes, at once or later. */
  TestMeddles(node) {
    afterCall(widget(node, "act"), "callback", (act) => {
      ACTS[act]?.(node);
    });
  },

  /** Keeps state in its properties, and in a field of its own when it is saved. */
  TestKeeps(node) {
    Object.assign(node.properties, { changes: 0, caption: "", loud: false });
    node.past = [];
    afterCall(widget(node, "level"), "callback", (level) => {
      node.properties.changes += 1;
      node.past.push(level);
    });
    afterCall(node, "onPropertyChanged", (name, value) => {
      if (name === "caption" && value) node.title = value;
    });
    afterCall(node, "onSerialize", (saved) => Object.assign(saved, { past: [...node.past] }));
    afterCall(node, "onConfigure", ({ past = [] }) => Object.assign(node, { past: [...past] }));
  },

  /** Writes a run's result into a widget that is saved. */
  TestShows(node) {
    afterCall(node, "onExecuted", ({ text }) => {
      widget(node, "result").value = text.join("");
    });
  },

  /** Puts `level` back a moment after it is set, and sends the same `unsent` whatever it holds. */
  TestStubborn(node) {
    const level = widget(node, "level");
    afterCall(level, "callback", () => setTimeout(() => Object.assign(level, { value: 0 }), 100));
    widget(node, "unsent").serializeValue = () => 0;
  },
};

app.registerExtension({
  name: "Duddy.TestPack.Habits",
  nodeCreated: (node) => habits[node.comfyClass]?.(node),
});
