// A scratch catalog, the binary that works in it, and servers on loopback.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { promisify } from "node:util";

/** @import { RequestListener } from "node:http" */
/** @import { AddressInfo } from "node:net" */
/** @import { TestContext } from "node:test" */

const here = import.meta.dirname;
const binary = resolve(process.env.CATALOG ?? join(here, "../../target/debug/catalog"));

export const STATEMENT = [
  ...["--yes", "--actions", "Whatever the tools offer."],
  ...["--evidence", "https://docs.example.com/mcp"],
];

export const DRAFT = [
  ...["--description", "Work with test data.", "--category", "developer", "--tier", "S3"],
  ...["--docs", "https://docs.example.com/mcp"],
];

/**
 * Serves `handler` until the tests end, and gives its origin.
 * @param {RequestListener} handler
 */
export async function serve(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  after(() => server.close().closeAllConnections());
  const { port } = /** @type {AddressInfo} */ (server.address());
  return `http://127.0.0.1:${port}`;
}

/**
 * Answers `message` as a server with two tools, and tells `run` of each call.
 * @param {{ writeHead(status: number, headers?: Record<string, string>): { end(body: string): unknown } }} response
 * @param {unknown} message
 * @param {(tool: string) => unknown} run
 */
export function respond(response, message, run) {
  const { id, method, params } =
    /** @type {{ id?: number, method: string, params: { name: string } }} */ (message);
  if (id === undefined) return response.writeHead(202).end("");
  if (method === "tools/call") run(params.name);
  const inputSchema = { type: "object", properties: { text: { type: "string" } } };
  const result = {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: { listChanged: true } } },
    "tools/list": { tools: ["get_note", "create_note"].map((name) => ({ name, inputSchema })) },
    "tools/call": { content: [{ type: "text", text: "done" }] },
  }[method];
  const answer = result ? { result } : { error: { code: -32601, message: "Method not found" } };
  const headers = { "content-type": "application/json" };
  return response.writeHead(200, headers).end(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}

/** @param {Record<string, string>} variables What to add to the environment. */
export async function sandbox(variables = {}) {
  const scratch = mkdtempSync(join(tmpdir(), "gate-interop-"));
  const cwd = join(scratch, "catalog");
  mkdirSync(cwd);
  after(() => rmSync(scratch, { recursive: true }));
  const env = {
    PATH: join(here, "node_modules/.bin") + delimiter + process.env.PATH,
    HOME: scratch,
    CATALOG_STATE_DIR: join(scratch, "state"),
    CATALOG_REVIEWER: "tests",
    CATALOG_ALLOW_HOST: "127.0.0.1",
    ...variables,
  };
  /** @type {(program: string, ...args: string[]) => Promise<{ stdout: string }>} */
  const run = (program, ...args) => promisify(execFile)(program, args, { cwd, env });
  /** @param {string[]} args */
  const catalog = async (...args) => (await run(binary, ...args)).stdout;
  await catalog("init");
  /** The process of each gate. @type {(number | undefined)[]} */
  const started = [];

  /**
   * Starts a gate over HTTP for the length of test `t`, and gives its URL.
   * @param {TestContext} t
   * @param {string[]} args
   */
  async function listen(t, ...args) {
    const defaults = ["--listen", "127.0.0.1:0", "--insecure-no-auth"];
    const flags = args.includes("--listen") ? args : [...args, ...defaults];
    const gate = spawn(binary, ["gate", ...flags], { cwd, env });
    started.push(gate.pid);
    const ended = once(gate, "exit");
    t.after(() => gate.kill() && ended);
    for await (const line of createInterface(gate.stderr)) {
      if (line.startsWith("Listening on ")) return new URL(line.slice(line.lastIndexOf(" ") + 1));
    }
    throw new Error("the gate did not start");
  }

  return { binary, cwd, env, run, catalog, listen, started };
}
