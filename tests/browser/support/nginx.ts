import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { freePort } from "./comfy.js";

export const LOGIN = { username: "ada", password: "lovelace" };
export const BASIC_AUTH = 'auth_basic "ComfyUI"; auth_basic_user_file users;';
/** What ComfyUI's own socket needs too. */
export const SOCKETS = `proxy_http_version 1.1;
  proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $http_connection;`;

/** A real nginx on loopback, with `directives` beside a plain `proxy_pass` to `upstream`. */
export async function nginx(upstream: string, directives = "") {
  const [folder, port] = [mkdtempSync(join(tmpdir(), "duddy-nginx-")), await freePort()];
  const scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  const config = `daemon off; master_process off; pid pid; error_log errors; events {}
    http { access_log off; ${scratch.map((name) => `${name}_temp_path .;`).join(" ")}
      server { listen 127.0.0.1:${port}; location / { proxy_pass ${upstream}; ${directives} } } }`;
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, "nginx.conf"), config);
  writeFileSync(join(folder, "users"), `${LOGIN.username}:{PLAIN}${LOGIN.password}\n`);
  const options = ["-p", folder, "-c", "nginx.conf", "-e", "errors"];
  const server = spawn(String(process.env.NGINX_BIN), options, { stdio: "inherit" });
  const url = `http://127.0.0.1:${port}`;
  await expect.poll(() => fetch(`${url}/duddy/ping`).then(Boolean, () => false)).toBe(true);
  return {
    url,
    async [Symbol.asyncDispose]() {
      server.kill("SIGKILL");
      await once(server, "exit");
      rmSync(folder, { recursive: true });
    },
  };
}
