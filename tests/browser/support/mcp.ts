import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import {
  StdioClientTransport,
  type StdioServerParameters,
} from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { cleanEnv } from "./comfy.js";
import { DUDDY } from "./paths.js";

export interface ToolResult {
  // biome-ignore lint/suspicious/noExplicitAny: tests assert the shape
  json: any;
  text: string;
  isError: boolean;
  content: CallToolResult["content"];
}

/** The official SDK's client. */
export class Mcp {
  private constructor(readonly client: Client) {}

  static overHttp(url: string, headers?: Record<string, string>): Promise<Mcp> {
    const options = { requestInit: { headers } };
    return Mcp.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), options));
  }

  static overStdio(url: string, env?: Record<string, string>): Promise<Mcp> {
    const all = { ...cleanEnv(), COMFY_URL: url, ...env };
    return Mcp.starting({ command: DUDDY, args: ["mcp"], env: all });
  }

  /** As a chat client starts the entry in its config. */
  static starting(entry: StdioServerParameters): Promise<Mcp> {
    return Mcp.connect(new StdioClientTransport(entry));
  }

  private static async connect(transport: Transport): Promise<Mcp> {
    const client = new Client({ name: "duddy-tests", version: "1" });
    await client.connect(transport);
    return new Mcp(client);
  }

  async call(name: string, args: Record<string, unknown> = {}): Promise<ToolResult> {
    const result = (await this.client.callTool({ name, arguments: args })) as CallToolResult;
    const [first] = result.content;
    const text = first?.type === "text" ? first.text : "";
    return {
      json: JSON.parse(text),
      text,
      isError: result.isError === true,
      content: result.content,
    };
  }

  /** The JSON of a call that must succeed. */
  async ok(name: string, args?: Record<string, unknown>): Promise<ToolResult["json"]> {
    const { json, text, isError } = await this.call(name, args);
    if (isError) throw new Error(`${name} failed: ${text}`);
    return json;
  }

  close(): Promise<void> {
    return this.client.close();
  }
}
