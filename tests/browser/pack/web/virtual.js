// Node types that exist only in the page, as real packs have them.

import { app, INPUT, linkInto } from "./hooks.js";

const { LiteGraph } = window;
const ofType = (node, type) => node.graph?.nodes.filter((other) => other.type === type) ?? [];
const channelOf = (node) => node.widgets[0].value;

class Virtual extends LiteGraph.LGraphNode {
  static category = "test";
  isVirtualNode = true;
  serialize_widgets = true;
}

/** Passes what it is fed to the receivers of its name. Its sockets are called by their type. */
class TestSend extends Virtual {
  static title = "Send";

  constructor(title) {
    super(title);
    this.properties.former = "";
    this.addWidget("text", "channel", "", () => this.claimName());
    this.addInput("*", "*");
    this.addOutput("*", "*");
  }

  onConnectionsChange(side, _slot, connected, link) {
    if (side !== INPUT || app.configuringGraph || !this.graph) return;
    const type = connected && link ? link.type : "*";
    for (const socket of [this.inputs[0], this.outputs[0]])
      Object.assign(socket, { name: type, type });
    this.claimName();
  }

  /** Takes a name that no other sender has, and brings the receivers of its former one along. */
  claimName() {
    const taken = ofType(this, "TestSend").flatMap((other) =>
      other === this ? [] : channelOf(other),
    );
    while (channelOf(this) && taken.includes(channelOf(this))) this.widgets[0].value += "_0";
    const [former, name] = [this.properties.former, channelOf(this)];
    this.properties.former = name;
    this.title = name ? `Send_${name}` : "Send";
    for (const receiver of ofType(this, "TestReceive")) {
      if (former && channelOf(receiver) === former) receiver.widgets[0].value = name;
      if (channelOf(receiver) === name) receiver.tune();
    }
  }

  clone() {
    return Object.assign(super.clone(), { properties: { former: "" } });
  }
}

class TestReceive extends Virtual {
  static title = "Receive";

  constructor(title) {
    super(title);
    const values = () => ofType(this, "TestSend").map(channelOf);
    this.addWidget("combo", "channel", "", () => this.tune(), { values });
    this.addOutput("*", "*");
  }

  get sender() {
    return ofType(this, "TestSend").find((sender) => channelOf(sender) === channelOf(this));
  }

  tune() {
    const type = this.sender?.inputs[0].type ?? "*";
    Object.assign(this.outputs[0], { name: type, type });
    this.title = `Receive_${channelOf(this)}`;
  }

  getInputLink() {
    return this.sender ? linkInto(this.sender, 0) : null;
  }
}

/** A switch for each group, all of one name, which works on a click and is kept true by a loop. */
class TestPanel extends Virtual {
  static title = "Group Panel";
  serialize_widgets = false;

  constructor(title) {
    super(title);
    this.properties.match = "";
    this.widgets = [];
  }

  onAdded() {
    setTimeout(() => this.refresh(), 10);
  }

  refresh() {
    if (!this.graph) return;
    const groups = this.graph.groups.filter(({ title }) => title.includes(this.properties.match));
    const membersOf = (group) => {
      group.recomputeInsideNodes();
      return group.nodes;
    };
    if (String(groups.map(({ title }) => title)) !== this.titles) {
      this.titles = String(groups.map(({ title }) => title));
      for (const old of [...this.widgets]) this.removeWidget(old);
      for (const group of groups) {
        const mouse = ({ type }) => {
          if (type !== "pointerdown") return;
          const isOn = membersOf(group).some(({ mode }) => mode === 0);
          for (const member of membersOf(group)) member.mode = isOn ? 4 : 0;
        };
        const label = `Enable ${group.title}`;
        this.addCustomWidget({
          type: "custom",
          name: "switch",
          label,
          options: {},
          mouse,
          draw() {},
        });
      }
    }
    groups.forEach((group, index) => {
      const members = membersOf(group);
      this.widgets[index].value = {
        on: members.length === 0 || members.some(({ mode }) => mode === 0),
      };
    });
    setTimeout(() => this.refresh(), 500);
  }
}

/** Feeds every open input of its type, by rewriting the prompt of a run that is queued. */
class TestEverywhere extends Virtual {
  static title = "Everywhere";

  constructor(title) {
    super(title);
    this.addInput("anything", "*");
  }
}

function broadcast({ output }) {
  for (const source of app.rootGraph.nodes.filter(({ type }) => type === "TestEverywhere")) {
    const link = linkInto(source, 0);
    for (const node of link ? app.rootGraph.nodes : []) {
      const open = node.inputs.filter(
        ({ type }, slot) => type === link.type && !linkInto(node, slot),
      );
      for (const { name } of output[node.id] ? open : []) {
        output[node.id].inputs[name] = [String(link.origin_id), link.origin_slot];
        // As if it had made the link and removed it again.
        app.rootGraph.extra.lent = [++app.rootGraph.state.lastLinkId];
      }
    }
  }
}

app.registerExtension({
  name: "Duddy.TestPack.Virtual",
  registerCustomNodes() {
    for (const type of [TestSend, TestReceive, TestPanel, TestEverywhere]) {
      LiteGraph.registerNodeType(type.name, type);
    }
  },
  setup() {
    const { graphToPrompt, queuePrompt } = app;
    let runs = 0;
    app.queuePrompt = async function (...args) {
      runs += 1;
      return queuePrompt.apply(this, args).finally(() => runs--);
    };
    app.graphToPrompt = async function (...args) {
      const prompt = await graphToPrompt.apply(this, args);
      if (runs > 0) broadcast(prompt);
      return prompt;
    };
  },
});
