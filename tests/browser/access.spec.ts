/** Who gets in: this machine, the agent key and paired browsers, and nobody else. */
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { REMOTE_NAME } from "./support/chromium.js";
import { cleanEnv } from "./support/comfy.js";
import { type Comfy, DUDDY, expect, Mcp, REAL_COMFYUI, test } from "./support/index.js";
import { adding, button, ended, titles, toast } from "./support/plans.js";
import { prefixProxy } from "./support/proxy.js";
import { ask, Socket } from "./support/wire.js";

const FORWARDED = { "x-forwarded-for": "203.0.113.7" };
const CODE = /pairing code:? (\w{5}-\w{5})/gi;
const PING = JSON.stringify({
  jsonrpc: "2.0",
  id: 1,
  method: "tools/call",
  params: { name: "duddy_ping" },
});

// With this flag real ComfyUI checks no Origin itself, so each refusal here is Duddy's own.
const args = REAL_COMFYUI ? ["--enable-cors-header"] : [];
test.use({ setup: { args, env: { DUDDY_REQUIRE_APPROVAL: "1" } } });

function duddyKey(comfy: Comfy, ...flags: string[]) {
  const command = ["key", "--comfy", comfy.base, ...flags];
  const printed = String(execFileSync(DUDDY, command, { env: cleanEnv() }));
  return { key: /[0-9a-f]{64}/.exec(printed)?.[0] ?? "", code: lastCode(printed) };
}

const lastCode = (text: string) => [...text.matchAll(CODE)].at(-1)?.[1] ?? "";

/** The status at a route, at MCP and at the socket. */
async function statuses(url: string, headers: Record<string, string>) {
  const opened = ({ socket }: Socket) => {
    socket.close();
    return 101;
  };
  const refused = (error: Error) => Number(/\d{3}/.exec(error.message));
  return [
    (await ask(`${url}/duddy/plans`, headers)).status,
    (await ask(`${url}/mcp`, { "content-type": "application/json", ...headers }, PING)).status,
    await Socket.open(url, headers).then(opened, refused),
  ];
}

/** The port that the test's own `duddy serve` listens on. */
function privatePort(pid: number): number {
  const open = readdirSync(`/proc/${pid}/fd`).map((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`));
  const rows = readFileSync(`/proc/${pid}/net/tcp`, "utf8").split("\n");
  const listener = rows
    .map((row) => row.trim().split(/\s+/))
    .find((row) => row[3] === "0A" && open.includes(`socket:[${row[9]}]`));
  return Number.parseInt(String(listener?.[1].split(":")[1]), 16);
}

test("only a plainly local request needs no key", async ({ comfy }) => {
  const cases: [Record<string, string>, number[]][] = [
    [{}, [200, 200, 101]],
    [
      { host: `localhost:${comfy.port}`, origin: `http://localhost:${comfy.port}` },
      [200, 200, 101],
    ],
    [{ origin: "https://evil.example" }, [403, 403, 403]],
    [{ origin: "http://127.0.0.1:1" }, [403, 403, 403]],
    [{ origin: "null" }, [403, 403, 403]],
    [{ host: "rebound.example", origin: "http://rebound.example" }, [401, 401, 401]],
    [{ host: "127.0.0.1.rebound.example" }, [401, 401, 401]],
    [FORWARDED, [401, 401, 401]],
    [{ forwarded: "for=127.0.0.1" }, [401, 401, 401]],
    [{ host: "rebound.example", "x-duddy-host": "localhost" }, [401, 401, 401]],
    [{ ...FORWARDED, authorization: "Bearer " }, [401, 401, 401]],
  ];
  for (const [headers, expected] of cases) {
    expect(await statuses(comfy.url, headers), JSON.stringify(headers)).toEqual(expected);
  }
  const form = { origin: "https://evil.example", "content-type": "text/plain" };
  const posted = await ask(`${comfy.url}/duddy/plan`, form, JSON.stringify(adding(1, "Form")));
  expect([posted.status, posted.kind]).toEqual([403, "forbidden"]);
  const { answer } = await ask(`${comfy.url}/duddy/ping`, FORWARDED);
  expect(answer.error).toMatch(/`duddy key`.*console/);
});

test("the server's private port answers only the pack", async ({ comfy }) => {
  test.skip(process.platform !== "linux", "the port is found through /proc");
  const url = `http://127.0.0.1:${privatePort(Number(comfy.serverPid()))}`;
  const posing = { "x-duddy-peer": "127.0.0.1", "x-duddy-host": "localhost", "x-duddy-secret": "" };
  for (const headers of [{}, posing]) expect(await statuses(url, headers)).toEqual([403, 403, 403]);
});

test("the agent key opens tools and routes, never a page, until it is revoked", async ({
  comfy,
  stdioMcp,
}) => {
  const { key } = duddyKey(comfy);
  const headers = { ...FORWARDED, authorization: `Bearer ${key}` };
  expect(await statuses(comfy.url, headers)).toEqual([200, 200, 403]);
  const pairing = { ...headers, origin: comfy.url };
  expect((await ask(`${comfy.url}/duddy/pair`, pairing, `{"code":"${key}"}`)).status).toBe(401);
  expect(await statuses(comfy.url, { ...FORWARDED, "duddy-key": key })).toEqual([200, 200, 403]);
  expect(await statuses(comfy.url, { "duddy-key": "wrong" })).toEqual([401, 401, 401]);
  expect(duddyKey(comfy).key).toBe(key);
  const read = { action: "read", path: "test-pack/__init__.py" };
  await stdioMcp.ok("node_pack", read);
  duddyKey(comfy, "--revoke", "agent");
  expect(await statuses(comfy.url, headers)).toEqual([401, 401, 401]);
  await stdioMcp.ok("node_pack", read);
  expect(duddyKey(comfy).key).not.toBe(key);
});

test("a code pairs one browser, for one origin, until it is revoked", async ({ comfy }) => {
  const from = { ...FORWARDED, origin: "https://gpu.example" };
  const pair = (code: string) => ask(`${comfy.url}/duddy/pair`, from, JSON.stringify({ code }));
  const { code } = duddyKey(comfy);
  expect((await pair("AAAAA-AAAAA")).status).toBe(401);
  const [setCookie] = (await pair(` ${code.toLowerCase().replace("-", " ")} `)).headers[
    "set-cookie"
  ];
  expect(setCookie).toMatch(/HttpOnly; SameSite=Strict; Secure/);
  expect((await pair(code)).status).toBe(401);

  const paired = { ...from, cookie: setCookie.split(";")[0] };
  expect(await statuses(comfy.url, paired)).toEqual([403, 403, 101]);
  const sibling = { ...paired, origin: "https://other.gpu.example" };
  expect(await statuses(comfy.url, sibling)).toEqual([403, 403, 403]);
  const { socket } = await Socket.open(comfy.url, paired);
  const closed = once(socket, "close");
  duddyKey(comfy, "--revoke", "browsers");
  await closed;
  expect(await statuses(comfy.url, paired)).toEqual([403, 403, 403]);
});

test("behind a proxy with a path prefix, the console is enough to pair and to plan", async ({
  comfy,
  openTab,
}) => {
  const proxy = await prefixProxy(comfy.port, FORWARDED);
  const tab = await openTab(proxy.url.replace("127.0.0.1", REMOTE_NAME));
  await expect(toast(tab)).toContainText("console");
  await expect.poll(() => lastCode(comfy.console)).not.toBe("");
  const code = lastCode(comfy.console);
  await toast(tab).getByRole("textbox").fill(code);
  await button(tab, "Pair").click();
  await tab.connected();
  await tab.reset();

  const keyless = await Mcp.overStdio(proxy.url);
  expect((await keyless.call("duddy_ping")).json.kind).toBe("unauthorized");
  await tab.page.getByRole("button", { name: "Duddy", exact: true }).click();
  await tab.page.getByText("Connect an agent").click();
  await tab.page.getByRole("button", { name: "Add the key" }).click();
  const { key } = duddyKey(comfy);
  await expect(tab.page.locator(".duddy-command")).toContainText(
    `/comfy/mcp --header "Duddy-Key: ${key}"`,
  );
  const mcp = await Mcp.overStdio(proxy.url, { DUDDY_KEY: key });
  const plan = await mcp.ok("duddy_plan_workflow", adding(1, "Remote"));
  await button(tab, "Approve").click();
  expect((await ended(mcp, plan)).state).toBe("done");
  expect(await titles(tab)).toEqual(["Remote 0"]);

  const logs = [
    (await mcp.call("duddy_get_logs", { limit: 1000 })).text,
    (await mcp.call("duddy_events", { limit: 1000 })).text,
    (await comfy.get("/internal/logs")).text,
  ];
  expect(logs[2]).toContain("manual mode");
  for (const secret of [code, key]) expect(logs.join()).not.toContain(secret);
  await Promise.all([mcp.close(), keyless.close(), tab.close()]);
  proxy.close();
});

test.describe("with DUDDY_TRUST_LOCAL=0 and TLS", () => {
  const tls = ["--tls-keyfile", "key.pem", "--tls-certfile", "cert.pem"];
  const make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=gpu.example -days 2 -keyout -";
  const pem = String(
    execFileSync("openssl", make.split(" "), { stdio: ["ignore", "pipe", "ignore"] }),
  );
  const files = { "key.pem": pem, "cert.pem": pem };
  test.use({ setup: { args: tls, files, env: { DUDDY_TRUST_LOCAL: "0" } } });
  test.beforeAll(() => {
    process.env.NODE_TLS_REJECT_UNAUTHORIZED = "0";
  });

  test("this machine needs the key too", async ({ comfy }) => {
    expect((await comfy.fetch("/duddy/ping")).status).toBe(401);
    const mcp = await Mcp.overStdio(comfy.url, { DUDDY_KEY: duddyKey(comfy).key });
    const { nodes } = await mcp.ok("duddy_search_nodes", { q: "save image" });
    expect(nodes[0].type).toBe("SaveImage");
    await mcp.close();
  });
});
