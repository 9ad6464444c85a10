// The worked example of docs/gate.md: the official client, the gate, Paperclip's server, and a
// mock of Paperclip's API that tells what really happened.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { DRAFT, STATEMENT, sandbox, serve } from "./sandbox.js";

/** @import { TestContext } from "node:test" */
/** @import { ClientOptions, Transport, VersionNegotiationMode } from "@modelcontextprotocol/client" */

const APPROVAL = "7d444840-9dc0-41d1-b245-5ffdce74fad2";
const DECISION = {
  name: "paperclipApprovalDecision",
  arguments: { approvalId: APPROVAL, action: "approve" },
};

/** @type {string[]} */
const reached = [];
const api = await serve(async (request, response) => {
  await text(request);
  reached.push(`${request.method} ${request.url}`);
  response.setHeader("content-type", "application/json").end("{}");
});

const { binary, cwd, env, catalog, listen } = await sandbox({
  PAPERCLIP_API_URL: api,
  CATALOG_TOKEN: "key-for-the-mock",
});
const config = {
  command: "paperclip-mcp-server",
  // biome-ignore lint/suspicious/noTemplateCurlyInString: a client's file names its variables so.
  env: { PAPERCLIP_API_URL: "${PAPERCLIP_API_URL}", PAPERCLIP_API_KEY: "${PAPERCLIP_API_KEY}" },
};
writeFileSync(
  join(cwd, "../paperclip.json"),
  JSON.stringify({ mcpServers: { paperclip: config } }),
);
await catalog("ingest", "../paperclip.json", "--name", "Paperclip", ...DRAFT);
await catalog("review", "paperclip", ...STATEMENT);
await catalog("refresh", "paperclip", "--allow-command");
await catalog(
  ...["review", "paperclip", "--yes"],
  ...["--tool", "paperclipApiRequest=deny"],
  ...["--mark", "paperclipApprovalDecision=decision", "--tool", "paperclipApprovalDecision=ask"],
  ...["--run-when", 'paperclipUpdateIssue={ issueId = "*", status = ["todo", "done"] }'],
);

const GATE = ["paperclip", "--allow-command"];
const transports = {
  stdio: () => new StdioClientTransport({ command: binary, args: ["gate", ...GATE], cwd, env }),
  /** @param {TestContext} t */
  HTTP: async (t) => new StreamableHTTPClientTransport(await listen(t, ...GATE, "--shared-key")),
};
/** @type {Record<string, VersionNegotiationMode>} */
const eras = { "2025-11-25": "legacy", "2026-07-28": { pin: "2026-07-28" } };

/**
 * @param {TestContext} t
 * @param {(t: TestContext) => Transport | Promise<Transport>} transport
 * @param {ClientOptions} [options]
 * @param {(client: Client) => void} [prepare]
 */
async function connect(t, transport, options, prepare = () => {}) {
  const client = new Client({ name: "tests", version: "1" }, options);
  prepare(client);
  await client.connect(await transport(t));
  t.after(() => client.close());
  reached.length = 0;
  return client;
}

for (const [wire, transport] of Object.entries(transports)) {
  for (const [era, mode] of Object.entries(eras)) {
    test(`a client that can ask, over ${wire}, in ${era}`, async (t) => {
      /** @type {string[]} */
      const prompts = [];
      /** @type {"accept" | "decline"} */
      let action = "decline";
      const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } };
      const client = await connect(t, transport, options, (client) =>
        client.setRequestHandler("elicitation/create", ({ params }) => {
          prompts.push(params.message);
          return action === "accept" ? { action, content: { approve: true } } : { action };
        }),
      );
      assert.equal(client.getNegotiatedProtocolVersion(), era);
      /** @type {(name: string, args: Record<string, unknown>) => Promise<boolean>} */
      const ran = async (name, args) => !(await client.callTool({ name, arguments: args })).isError;

      const offered = (await client.listTools()).tools.map((tool) => tool.name);
      assert.ok(offered.includes("paperclipGetIssue") && !offered.includes("paperclipApiRequest"));
      assert.ok(await ran("paperclipGetIssue", { issueId: "PAP-1" }));
      assert.ok(await ran("paperclipUpdateIssue", { issueId: "PAP-1", status: "done" }));
      assert.ok(!(await ran("paperclipApiRequest", { method: "DELETE", path: "/issues/PAP-1" })));
      assert.equal(prompts.length, 0);

      assert.ok(!(await ran("paperclipUpdateIssue", { issueId: "PAP-1", status: "cancelled" })));
      assert.ok(
        !(await ran("paperclipUpdateIssue", { issueId: "PAP-1", status: "done", title: "x" })),
      );
      assert.ok(!(await ran(DECISION.name, DECISION.arguments)));
      action = "accept";
      assert.ok(await ran(DECISION.name, DECISION.arguments));
      assert.equal(prompts.length, 4);
      assert.ok(prompts.at(-1)?.includes(APPROVAL));
      assert.deepEqual(reached, [
        "GET /api/issues/PAP-1",
        "PATCH /api/issues/PAP-1",
        `POST /api/approvals/${APPROVAL}/approve`,
      ]);
    });
  }
}

test("a client that cannot ask", async (t) => {
  const client = await connect(t, transports.stdio);
  assert.ok((await client.callTool(DECISION)).isError);
  // The calls that the clients above declined are still held, and come first.
  const held = JSON.parse(await catalog("approvals", "list", "--format", "json")).approvals.at(-1);
  await catalog("approvals", "approve", held.id, "--yes");
  assert.ok(!(await client.callTool(DECISION)).isError);
  assert.ok((await client.callTool(DECISION)).isError);
  assert.deepEqual(reached, [`POST /api/approvals/${APPROVAL}/approve`]);
});
