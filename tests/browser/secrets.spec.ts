// The page and the server agree on what a secret is, and neither tells one.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isSecretName, withoutKeys } from "../../frontend/graph/secret-patterns.js";
import { connect, create, set, step, test } from "./support/board.js";
import { expect, ROOT } from "./support/index.js";
import { choose, widgetIn } from "./support/selection.js";

const vectors = JSON.parse(readFileSync(join(ROOT, "tests/fixtures/secrets.json"), "utf8"));

test("the page's rules meet the server's vectors", () => {
  expect(vectors.secret_names.filter(isSecretName)).toEqual(vectors.secret_names);
  expect(vectors.plain_names.filter(isSecretName)).toEqual([]);
  for (const [text, masked] of vectors.masked) expect(withoutKeys(text, "<redacted>")).toBe(masked);
  for (const text of vectors.plain_texts) expect(withoutKeys(text, "<redacted>")).toBe(text);
});

test("many versions of a long secret text leave room in the tab's storage", async ({
  board,
  mcp,
  page,
}) => {
  await board.build([create("Note", "note")]);
  for (let version = 0; version < 12; version++) {
    await page.evaluate((version) => {
      const text = `hf_hush0123456789abcdefgh ${String(version).padEnd(200_000, " x")}`;
      window.app.rootGraph.nodes[0].widgets[0].value = text;
    }, version);
    await mcp.ok("duddy_canvas_state");
  }
  const stored = await page.evaluate(() => {
    dispatchEvent(new Event("pagehide"));
    return JSON.stringify(JSON.parse(String(sessionStorage.getItem("duddy.memory"))).parts.stamps);
  });
  expect(stored).toContain("abcdefgh 11 ");
  expect(stored.length).toBeLessThan(1_000_000);
});

test("a secret is withheld by its name, its shape, and what it feeds", async ({
  board,
  comfy,
  mcp,
  tab,
}) => {
  const byShape = "hf_hush0123456789abcdefgh";
  const built = await board.build([
    create("PrimitiveString", "named", { pos: [100, 200], widgets: { value: "plain words" } }),
    create("PrimitiveString", "shaped", { widgets: { value: `my key is ${byShape}` } }),
    create("PrimitiveString", "sent", { widgets: { value: "hush planned" } }),
    create("TestSend", "send", { widgets: { channel: "wire" } }),
    connect("sent", "send"),
    create("TestReceive", "receive", { widgets: { channel: "wire" } }),
    create("TestSecret", "far"),
    connect("receive", "far", "api_key"),
    create("TestSecret", "near"),
    create("PrimitiveNode", "primitive"),
    connect("primitive", "near", "api_key"),
    create("PrimitiveString", "spread", { pos: [100, 1500] }),
    create("TestEverywhere", "everywhere"),
    connect("spread", "everywhere"),
    create("TestSecret", "open"),
    create("PrimitiveString", "loose"),
  ]);
  await board.type("sent", "value", "hush typed");
  await board.type("loose", "value", "hush-in-one-word");
  await board.type("spread", "value", "hush broadcast");
  await board.edit("named", (node) => void node.addWidget("text", "谷歌_key", "hush", () => {}));
  const edited = await board.build([
    set("primitive", "value", "hush set"),
    step("subgraph", { title: "Inside", refs: ["far"] }),
  ]);

  const selection = await choose(tab, mcp, board.ids.named);
  expect(widgetIn(selection, "谷歌_key")).toMatchObject({ redacted: true });
  const told = JSON.stringify([
    await mcp.ok("duddy_canvas_state", { node_ids: Object.values(board.ids).slice(0, 6) }),
    await mcp.ok("duddy_canvas_state", { format: "api" }),
    await mcp.ok("get_widget_text", { widget: "谷歌_key" }),
    await mcp.ok("get_widget_text", { widget: "value", node_id: board.ids.sent }),
    (await comfy.get(`/duddy/plan/${built.plan_id}`)).json,
    (await comfy.get(`/duddy/plan/${edited.plan_id}`)).json,
    tab.sent,
  ]);
  expect(told.match(/.{0,80}hush.{0,20}/g)).toBeNull();
  for (const shown of ["plain words", '"wire"']) expect(told).toContain(shown);
});
