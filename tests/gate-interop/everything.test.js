// The official servers, asked the same things directly and through the gate. Every answer must be
// equal, except where MEANT says why it is not.

import assert from "node:assert/strict";
import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ListRootsRequestSchema, ResultSchema } from "@modelcontextprotocol/sdk/types.js";

import { DRAFT, STATEMENT, sandbox } from "./sandbox.js";

/** @import { TestContext } from "node:test" */
/** @import { Transport } from "@modelcontextprotocol/sdk/shared/transport.js" */

/** Each answer that differs through the gate, with the reason. */
const MEANT = {
  server: "The gate gives its own name.",
  capabilities: "The gate offers only tools, and the resources that they link to.",
  "tool simulate-research-query": "It runs only as a task, so it is withheld.",
  "call with wrong arguments": "The gate refuses it first, in its own words.",
  "call of an unknown tool": "The gate answers -32602, as the specification asks.",
  "read of an unlinked resource": "No allowed call has returned a link to it.",
  "resources/list": "No review covers the server's list, so the gate's is empty.",
  "resources/templates/list": "The same.",
  "prompts/list": "No review covers prompts.",
  "logging/setLevel": "A server's log is not passed on.",
  "call get-env": "A command gets only the basic variables and those that its review names.",
};

/** @type {Record<string, Record<string, unknown>>} */
const CALLS = {
  echo: { message: `Köln 😀 "quoted"\n${"long ".repeat(100_000)}` },
  "get-annotated-message": { messageType: "error", includeImage: true },
  "get-env": {},
  "get-resource-links": { count: 2 },
  "get-resource-reference": { resourceType: "Text", resourceId: 1 },
  "get-structured-content": { location: "Chicago" },
  "get-sum": { a: 0.1, b: 1e21 },
  "get-tiny-image": {},
  "gzip-file-as-resource": { name: "a.gz", data: "data:text/plain,Köln | Bonn" },
  "toggle-simulated-logging": {},
  "toggle-subscriber-updates": {},
  "trigger-long-running-operation": { duration: 0.3, steps: 3 },
};

const { binary, cwd, env, catalog, listen } = await sandbox();

/**
 * Reviews a command with all its tools allowed, and gives each way to reach it.
 * @param {string} slug
 * @param {string} command
 * @param {string[]} args
 */
async function adopt(slug, command, args) {
  const config = JSON.stringify({ mcpServers: { [slug]: { command, args } } });
  writeFileSync(join(cwd, "../config.json"), config);
  await catalog("ingest", "../config.json", "--name", slug, ...DRAFT);
  await catalog("refresh", slug, "--allow-command");
  await catalog("review", slug, ...STATEMENT, "--risk", "*=read", "--tool", "*=allow");
  /** @type {(command: string, args: string[]) => Transport} */
  const start = (command, args) =>
    new StdioClientTransport({ command, args, cwd, env, stderr: "ignore" });
  return {
    directly: () => start(command, args),
    stdio: () => start(binary, ["gate", slug, "--allow-command"]),
    /** @param {TestContext} t */
    HTTP: async (t) => new StreamableHTTPClientTransport(await listen(t, slug, "--allow-command")),
  };
}

/**
 * Everything that the server answers, by what was asked.
 * @param {Transport} transport
 */
async function survey(transport) {
  const client = new Client({ name: "tests", version: "1" });
  await client.connect(transport);
  /** @type {(method: string, params?: Record<string, unknown>) => Promise<unknown>} */
  const ask = (method, params) =>
    client.request({ method, params }, ResultSchema).catch(({ code }) => ({ code }));
  /** @type {Record<string, unknown>} */
  const answers = {
    server: client.getServerVersion(),
    capabilities: client.getServerCapabilities(),
    instructions: client.getInstructions(),
  };
  const { tools } = await client.listTools();
  for (const { execution = { taskSupport: "forbidden" }, ...tool } of tools) {
    answers[`tool ${tool.name}`] = { execution, ...tool };
    assert.ok(tool.name in CALLS || execution.taskSupport === "required", `call ${tool.name} too`);
  }
  /** @type {unknown[]} */
  const progress = [];
  client.removeNotificationHandler("notifications/progress");
  client.fallbackNotificationHandler = async ({ method, params }) => {
    if (method === "notifications/progress") progress.push(params);
  };
  for (const [name, args] of Object.entries(CALLS)) {
    const result = await client.callTool({ name, arguments: args, _meta: { progressToken: "p" } });
    assert.ok(!result.isError, `${name}: ${JSON.stringify(result)}`);
    answers[`call ${name}`] = result;
    for (const block of Array.isArray(result.content) ? result.content : []) {
      if (block.type !== "resource_link") continue;
      const { contents } = await client.readResource({ uri: block.uri });
      // These blobs spell the time of day.
      answers[`read ${block.uri}`] = contents.map((part) =>
        "blob" in part && part.uri.includes("dynamic") ? { ...part, blob: atob(part.blob) } : part,
      );
    }
  }
  assert.equal(progress.length, 3);
  answers.progress = progress;
  answers["call with wrong arguments"] = await ask("tools/call", { name: "echo", arguments: {} });
  answers["call of an unknown tool"] = await ask("tools/call", { name: "none" });
  answers["read of an unlinked resource"] = await ask("resources/read", {
    uri: "demo://resource/dynamic/text/99",
  });
  for (const method of ["ping", "resources/list", "resources/templates/list", "prompts/list"]) {
    answers[method] = await ask(method);
  }
  answers["logging/setLevel"] = await ask("logging/setLevel", { level: "error" });
  await client.close();
  /** @type {Record<string, unknown>} */
  const timeless = JSON.parse(JSON.stringify(answers).replace(/\d+:\d\d:\d\d\s[AP]M/g, "TIME"));
  return timeless;
}

const everything = await adopt("everything", "mcp-server-everything", []);
const direct = await survey(everything.directly());

for (const wire of /** @type {const} */ (["stdio", "HTTP"])) {
  test(`server-everything answers the same through the gate, over ${wire}`, async (t) => {
    const gated = await survey(await everything[wire](t));
    const asked = Object.keys({ ...direct, ...gated });
    for (const question of asked.filter((question) => !(question in MEANT))) {
      assert.deepEqual(gated[question], direct[question], question);
    }
    const differing = asked.filter((name) => !isDeepStrictEqual(gated[name], direct[name]));
    assert.deepEqual(differing.sort(), Object.keys(MEANT).sort());
    t.diagnostic(`${asked.length - differing.length} of ${asked.length} answers are equal`);
  });
}

const home = join(realpathSync(cwd), "../files");
mkdirSync(join(home, "project"), { recursive: true });
writeFileSync(join(home, "project/notes.txt"), "inside");
writeFileSync(join(home, "diary.txt"), "outside");
const files = await adopt("files", "mcp-server-filesystem", ["../files"]);

for (const wire of /** @type {const} */ (["stdio", "HTTP"])) {
  test(`server-filesystem keeps to the client's roots from the first call, over ${wire}`, async (t) => {
    const client = new Client({ name: "tests", version: "1" }, { capabilities: { roots: {} } });
    client.setRequestHandler(ListRootsRequestSchema, () => ({
      roots: [{ uri: pathToFileURL(join(home, "project")).href }],
    }));
    await client.connect(await files[wire](t));
    t.after(() => client.close());
    /** @param {string} file */
    const read = async (file) => {
      const call = { name: "read_text_file", arguments: { path: join(home, file) } };
      return JSON.stringify((await client.callTool(call)).content);
    };
    assert.match(await read("diary.txt"), /Access denied/);
    assert.match(await read("project/notes.txt"), /inside/);
  });
}
