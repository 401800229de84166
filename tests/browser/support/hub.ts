/** A stand-in for Hugging Face on loopback, with one model under any name. */
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";

/** The start of a safetensors file that holds `size` bytes of data. */
export function headerFor(size: number): Buffer {
  const header = JSON.stringify({ w: { dtype: "U8", shape: [size], data_offsets: [0, size] } });
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(header.length));
  return Buffer.concat([length, Buffer.from(header)]);
}

export const MODEL = Buffer.concat([headerFor(3_000_000), Buffer.alloc(3_000_000, "duddy")]);

export const modelUrl = (name: string) => `https://huggingface.co/ann/ink/resolve/main/${name}`;

export class Hub {
  /** How many requests for a body have come. */
  fetches = 0;
  /** While set, a body only trickles. */
  isSlow = false;
  private readonly server: Server = createServer((request, response) => {
    const start = Number(/\d+/.exec(request.headers.range ?? "")?.[0] ?? 0);
    response.writeHead(start > 0 ? 206 : 200, {
      "content-length": MODEL.length - start,
      "content-range": `bytes ${start}-${MODEL.length - 1}/${MODEL.length}`,
      "x-linked-etag": `"${createHash("sha256").update(MODEL).digest("hex")}"`,
    });
    if (request.method === "HEAD") return void response.end();
    this.fetches += 1;
    const send = (from: number) => {
      const to = Math.min(from + (from === start ? 1_000_000 : 2000), MODEL.length - 1);
      if (!this.isSlow) response.end(MODEL.subarray(from));
      else if (!response.destroyed)
        response.write(MODEL.subarray(from, to), () => setTimeout(send, 100, to));
    };
    send(start);
  });

  static async on(port: number): Promise<Hub> {
    const hub = new Hub();
    await once(hub.server.listen(port, "127.0.0.1"), "listening");
    return hub;
  }

  async close(): Promise<void> {
    this.server.closeAllConnections();
    await once(this.server.close(), "close");
  }
}
