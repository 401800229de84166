// A 2 GB model over loopback, against `curl` piped through `sha256sum` to a file. Linux only.

import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import { headerFor, modelUrl } from "../browser/support/hub.js";
import { expect, test } from "../browser/support/index.js";
import { ended, step } from "../browser/support/plans.js";
import { median, milliseconds, report, statusMb } from "./figures.js";

const BLOCK = Buffer.alloc(1_000_000, "duddy");
const PARTS = [headerFor(2000 * BLOCK.length), ...Array<Buffer>(2000).fill(BLOCK)];
const NAME = "large.safetensors";

test("2 GB over loopback", async ({ comfy, mcp }) => {
  const hash = PARTS.reduce((sum, part) => sum.update(part), createHash("sha256")).digest("hex");
  const size = PARTS.reduce((sum, part) => sum + part.length, 0);
  const server = createServer((request, response) => {
    response.writeHead(200, { "content-length": size, "x-linked-etag": hash });
    Readable.from(request.method === "HEAD" ? [] : PARTS).pipe(response);
  });
  await once(server.listen(comfy.hubPort, "127.0.0.1"), "listening");
  const file = join(comfy.base, "models/loras", NAME);

  const byCurl = async () => {
    const script = `curl -s http://127.0.0.1:${comfy.hubPort}/ | tee "$0" | sha256sum`;
    expect((await promisify(execFile)("sh", ["-c", script, file])).stdout).toContain(hash);
  };
  const byDuddy = async () => {
    const steps = [step("download_model", { url: modelUrl(NAME), folder: "loras" })];
    let plan = await mcp.ok("duddy_plan_workflow", { title: "Fetch", steps, pace: "instant" });
    while (plan.state === "applying") plan = await ended(mcp, plan);
    expect(plan.outputs).toMatchObject([{ sha256: hash }]);
  };
  const times: [number[], number[]] = [[], []];
  for (let round = 0; round < 3; round++) {
    for (const [side, fetch] of [byCurl, byDuddy].entries()) {
      times[side].push(await milliseconds(fetch));
      rmSync(file);
    }
  }
  server.close();
  const [curl, duddy] = times.map(median);
  report("2 GB by curl and sha256sum, ms", curl);
  report("2 GB by Duddy, ms", duddy);
  report("2 GB, ratio", duddy / curl);
  report("the server's peak memory, MB", statusMb(comfy.serverPid(), "VmHWM"));
  report("of which mapped from its own program, MB", statusMb(comfy.serverPid(), "RssFile"));
});
