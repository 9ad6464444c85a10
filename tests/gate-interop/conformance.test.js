// The conformance suite's server scenarios, run through the gate against a server that has the
// tools which they call. The gate passes on no prompts, logging, sampling, elicitation or tasks,
// and only linked resources, so the scenarios for those are left out.

import assert from "node:assert/strict";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { DRAFT, STATEMENT, sandbox, serve } from "./sandbox.js";

/** @import { CallToolResult, ContentBlock } from "@modelcontextprotocol/sdk/types.js" */

const SCENARIOS = [
  "server-initialize",
  "server-session-lifecycle",
  "server-stateless",
  "ping",
  "tools-list",
  "tools-call-simple-text",
  "tools-call-image",
  "tools-call-audio",
  "tools-call-embedded-resource",
  "tools-call-mixed-content",
  "tools-call-error",
  "tools-call-with-progress",
  "json-schema-2020-12",
  "server-sse-multiple-streams",
  "sep-2164-resource-not-found",
  "dns-rebinding-protection",
  "caching",
  "http-header-validation",
  "http-custom-header-server-validation",
];

/** The checks that need what the gate does not pass on, and so fail. */
const INAPPLICABLE = [
  "sep-2575-server-rejects-undeclared-capability",
  "sep-2575-missing-capability-http-400",
  "sep-2575-http-server-no-independent-requests-on-stream",
  "sep-2575-server-no-log-without-loglevel",
  "sep-2549-prompts-list-caching-hints",
];

/** @type {ContentBlock} */
const words = { type: "text", text: "Some words." };
/** @type {ContentBlock} */
const image = { type: "image", mimeType: "image/png", data: btoa("a picture") };
/** @type {ContentBlock} */
const resource = {
  type: "resource",
  resource: { uri: "test://a", mimeType: "text/plain", text: "A." },
};
/** @type {Record<string, CallToolResult>} */
const RESULTS = {
  test_simple_text: { content: [words] },
  test_image_content: { content: [image] },
  test_audio_content: {
    content: [{ type: "audio", mimeType: "audio/wav", data: btoa("a sound") }],
  },
  test_embedded_resource: { content: [resource] },
  test_multiple_content_types: { content: [words, image, resource] },
  test_error_handling: { content: [words], isError: true },
  test_tool_with_progress: { content: [words] },
  json_schema_2020_12_tool: { content: [words] },
  test_with_header: { content: [words] },
};
const inputSchema = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { $anchor: "addressDef", type: "object" } },
  allOf: [{ anyOf: [{ maxProperties: 1 }, { required: ["address"] }] }],
  if: { required: ["address"] },
  // biome-ignore lint/suspicious/noThenProperty: it is a keyword of JSON Schema.
  then: { minProperties: 1 },
  else: { maxProperties: 0 },
  properties: { address: { $ref: "#/$defs/address" } },
  additionalProperties: false,
};

const mirroring = {
  type: "object",
  properties: { region: { type: "string", "x-mcp-header": "Region" } },
};

/** @type {Map<unknown, StreamableHTTPServerTransport>} */
const sessions = new Map();

async function openSession() {
  const server = new Server({ name: "fixture", version: "1" }, { capabilities: { tools: {} } });
  const tools = Object.keys(RESULTS).map((name) => ({
    name,
    description: "A sample.",
    inputSchema: name === "test_with_header" ? mirroring : inputSchema,
  }));
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { sendNotification }) => {
    const progressToken = params._meta?.progressToken;
    for (const progress of progressToken === undefined ? [] : [0, 50, 100]) {
      const report = { progressToken, progress, total: 100 };
      await sendNotification({ method: "notifications/progress", params: report });
    }
    return RESULTS[params.name] ?? assert.fail(`no tool is named ${params.name}`);
  });
  /** @type {StreamableHTTPServerTransport} */
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: () => crypto.randomUUID(),
    onsessioninitialized: (id) => void sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const origin = await serve(async (request, response) => {
  if (request.url !== "/mcp") return response.writeHead(404).end();
  const session = sessions.get(request.headers["mcp-session-id"]) ?? (await openSession());
  await session.handleRequest(request, response);
});

const { run, catalog, listen } = await sandbox();
await catalog("ingest", `${origin}/mcp`, "--name", "Fixture", ...DRAFT);
await catalog("review", "fixture", ...STATEMENT, "--risk", "*=read", "--tool", "*=allow");

test("conformance", async (t) => {
  const url = await listen(t, "fixture");
  const { stdout: listed } = await run("conformance", "list", "--server");
  for (const scenario of SCENARIOS) {
    const revisions = listed.match(new RegExp(`- ${scenario} \\[(.*)\\]`))?.[1]?.split(",");
    for (const revision of revisions ?? assert.fail(`the suite has no ${scenario}`)) {
      await t.test(`${scenario} ${revision}`, async () => {
        const flags = ["--url", url.href, "--scenario", scenario, "--spec-version", revision];
        const { stdout } = await run("conformance", "server", ...flags).catch((failed) => failed);
        const checks = stripVTControlCharacters(stdout).matchAll(/\[(\S+) *\] FAILURE/g);
        const failed = [...checks].map(([, check]) => check ?? "");
        assert.match(stdout, new RegExp(`Passed: [1-9]\\d*/\\d+, ${failed.length} failed`), stdout);
        assert.ok(
          failed.every((check) => INAPPLICABLE.includes(check)),
          stdout,
        );
      });
    }
  }
});
