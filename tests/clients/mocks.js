// An MCP server and a model, on loopback.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** @import { IncomingMessage, ServerResponse } from "node:http" */
/** @import { AddressInfo } from "node:net" */

/** @param {(request: IncomingMessage, body: any, response: ServerResponse) => void} answer */
async function serve(answer) {
  const server = createServer(async (request, response) => {
    answer(request, JSON.parse((await text(request)) || "{}"), response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {AddressInfo} */ (server.address());
  return { origin: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}

/** @type {(response: ServerResponse, body: unknown) => void} */
const json = (response, body) =>
  void response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));

/** @type {(response: ServerResponse, events: Record<string, unknown>[]) => void} */
function stream(response, events) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) {
    const name = event.type ? `event: ${event.type}\n` : "";
    response.write(`${name}data: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

/**
 * A server that offers `tools` as they are at the time, and notes each call in `ran`.
 * @param {object[]} tools
 * @param {string} [key] The key that it needs, if any.
 */
export async function notesServer(tools, key) {
  /** @type {string[]} */
  const ran = [];
  const server = await serve((request, { id, method, params }, response) => {
    if (request.url !== "/mcp") return void response.writeHead(404).end();
    if (key && request.headers.authorization !== `Bearer ${key}`)
      return void response.writeHead(401).end();
    if (request.method !== "POST") return void response.writeHead(405).end();
    if (id === undefined) return void response.writeHead(202).end();
    if (method === "tools/call") ran.push(params.name);
    /** @type {Record<string, object>} */
    const results = {
      initialize: {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {} },
        serverInfo: { name: "notes", version: "1" },
      },
      ping: {},
      "tools/list": { tools },
      "tools/call": { content: [{ type: "text", text: "Done." }] },
    };
    const [result, error] = [results[method], { code: -32601, message: "Method not found" }];
    json(response, { jsonrpc: "2.0", id, ...(result ? { result } : { error }) });
  });
  return { ...server, ran };
}

/** @typedef {{ name: string, namespace?: string, description?: string }} Offered */

/**
 * One vendor's API: the tools in a request, and a reply that calls one or ends the turn.
 * @typedef {object} Api
 * @property {(body: any) => Offered[]} tools
 * @property {(body: any) => unknown} lastMessage
 * @property {(call: Offered | undefined, id: string) => Record<string, unknown>[]} reply
 */

const input = { id: "1" };

/** @type {Record<string, Api>} By the end of the request's path. */
const APIS = {
  "/messages": {
    tools: (body) => body.tools ?? [],
    lastMessage: (body) => body.messages.findLast((/** @type {any} */ m) => m.role === "user"),
    reply: (call, id) => [
      {
        type: "message_start",
        message: {
          id,
          type: "message",
          role: "assistant",
          content: [],
          usage: { input_tokens: 1 },
        },
      },
      {
        type: "content_block_start",
        index: 0,
        content_block: call
          ? { type: "tool_use", id, name: call.name, input: {} }
          : { type: "text", text: "" },
      },
      {
        type: "content_block_delta",
        index: 0,
        delta: call
          ? { type: "input_json_delta", partial_json: JSON.stringify(input) }
          : { type: "text_delta", text: "Done." },
      },
      { type: "content_block_stop", index: 0 },
      {
        type: "message_delta",
        delta: { stop_reason: call ? "tool_use" : "end_turn" },
        usage: { output_tokens: 1 },
      },
      { type: "message_stop" },
    ],
  },
  "/responses": {
    tools: (body) =>
      (body.tools ?? []).flatMap(
        (/** @type {any} */ tool) =>
          tool.tools?.map((/** @type {any} */ inner) => ({ ...inner, namespace: tool.name })) ??
          tool,
      ),
    lastMessage: (body) => body.input.at(-1),
    reply: (call, id) => [
      { type: "response.created", response: { id } },
      {
        type: "response.output_item.done",
        item: call
          ? {
              type: "function_call",
              call_id: id,
              name: call.name,
              namespace: call.namespace,
              arguments: JSON.stringify(input),
            }
          : {
              type: "message",
              role: "assistant",
              content: [{ type: "output_text", text: "Done." }],
            },
      },
      { type: "response.completed", response: { id } },
    ],
  },
  ":streamGenerateContent": {
    tools: (body) =>
      (body.tools ?? []).flatMap((/** @type {any} */ t) => t.functionDeclarations ?? []),
    lastMessage: (body) => body.contents.at(-1),
    reply: (call) => {
      const part = call ? { functionCall: { name: call.name, args: input } } : { text: "Done." };
      return [
        { candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] },
      ];
    },
  },
};

/**
 * A model that calls, in turn, each tool whose description has one of `labels`. `answers` gets a
 * key for each one that was on offer, with what the client said to the call.
 * @param {string[]} labels
 */
export async function model(labels) {
  /** @type {Map<string, string>} */
  const answers = new Map();
  /** @type {string | undefined} */
  let awaited;
  const server = await serve((request, body, response) => {
    const path = new URL(request.url ?? "", "http://model").pathname;
    const api = Object.entries(APIS).find(([ending]) => path.endsWith(ending))?.[1];
    if (!api) return void response.writeHead(404).end();
    const tools = api.tools(body);
    /** @param {string} label */
    const offered = (label) => tools.find((tool) => tool.description?.includes(label));
    // A request without tools is one for a title or the like.
    if (tools.length === 0) return stream(response, api.reply(undefined, "aside"));
    if (awaited) answers.set(awaited, JSON.stringify(api.lastMessage(body)));
    awaited = labels.find((label) => offered(label) && !answers.has(label));
    if (awaited) answers.set(awaited, "");
    stream(response, api.reply(awaited ? offered(awaited) : undefined, `call_${answers.size}`));
  });
  return { ...server, answers };
}
