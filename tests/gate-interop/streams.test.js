// Many users of one provider that speaks only HTTP/2, and allows 100 streams on a connection.

import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { createSecureServer } from "node:http2";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { test } from "node:test";

import { DRAFT, respond, STATEMENT, sandbox } from "./sandbox.js";

/** @import { AddressInfo } from "node:net" */

const USERS = Number(process.env.USERS ?? 250);
/** Set it to measure: each user then makes this many further calls. */
const CALLS = Number(process.env.CALLS ?? 0);

const { catalog, cwd, env, listen, run, started } = await sandbox();
const [key, certificate, keys] = ["tls.key", "tls.pem", "keys.json"].map((name) =>
  join(cwd, "..", name),
);
assert.ok(key && certificate && keys);
await run(
  "openssl",
  ...[
    "req",
    "-x509",
    "-newkey",
    "rsa:2048",
    "-nodes",
    "-keyout",
    key,
    "-out",
    certificate,
    "-subj",
    "/CN=test",
  ],
  ...["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"],
);
Object.assign(env, { CATALOG_CA_FILE: certificate });

/** No call is answered until this many are under way: more than one connection can carry. */
const AT_ONCE = 150;
const crowd = new EventTarget();
const everyone = once(crowd, "complete");
let calling = 0;
const tls = { key: readFileSync(key), cert: readFileSync(certificate) };
const provider = createSecureServer(
  { ...tls, settings: { maxConcurrentStreams: 100 } },
  async (request, response) => {
    if (request.url !== "/mcp") return response.writeHead(404).end();
    if (request.method === "GET") {
      return response.writeHead(200, { "content-type": "text/event-stream" }).write(": open\n\n");
    }
    const message = /** @type {{ method?: string }} */ (await json(request).catch(() => ({})));
    if (message.method === "tools/call") {
      if (++calling === AT_ONCE) crowd.dispatchEvent(new Event("complete"));
      await everyone;
    }
    respond(response, message, () => {});
  },
);
provider.on("session", (session) => session.unref());
await once(provider.listen(0, "127.0.0.1").unref(), "listening");
const { port } = /** @type {AddressInfo} */ (provider.address());
await catalog("ingest", `https://127.0.0.1:${port}/mcp`, "--name", "Notes", ...DRAFT);
await catalog("review", "notes", ...STATEMENT);

const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
writeFileSync(keys, JSON.stringify({ keys: [publicKey.export({ format: "jwk" })] }));

/** @param {string} sub */
function tokenOf(sub) {
  const claims = { iss: "https://id.example.com", aud: "gate", sub, exp: 2 ** 32 };
  const parts = [{ alg: "RS256" }, claims].map((part) =>
    Buffer.from(JSON.stringify(part)).toString("base64url"),
  );
  return [
    ...parts,
    sign("sha256", Buffer.from(parts.join(".")), privateKey).toString("base64url"),
  ].join(".");
}

test(`${USERS} users all get answers`, async (t) => {
  const issuer = ["--issuer", "https://id.example.com", "--audience", "gate", "--jwks", keys];
  const gate = new URL(
    "/mcp/notes/public-mcp",
    await listen(t, "--listen", "127.0.0.1:0", ...issuer),
  );
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "get_note", _meta },
  });
  const call = async (/** @type {string} */ token) => {
    const headers = {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": "tools/call",
      "mcp-name": "get_note",
    };
    const [response] = await once(
      request(gate, { method: "POST", headers, agent }).end(body),
      "response",
    );
    assert.match(await text(response), /"text":"done"/);
  };
  const agent = new Agent({ keepAlive: true, maxFreeSockets: USERS });
  const users = Array.from({ length: USERS }, (_, number) => tokenOf(`user-${number}`));
  await Promise.all(users.map(call));

  const start = performance.now();
  await Promise.all(
    users.map(async (token) => {
      for (let made = 0; made < CALLS; made++) await call(token);
    }),
  );
  const rate = Math.round((USERS * CALLS * 1000) / (performance.now() - start));
  const { summary } = JSON.parse(
    await catalog("approvals", "log", "--summary", "--format", "json"),
  );
  assert.deepEqual([calling, summary.outcomes], [USERS * (CALLS + 1), { ok: USERS * (CALLS + 1) }]);
  if (CALLS > 0) {
    const peak = readFileSync(`/proc/${started[0]}/status`, "utf8").match(/VmHWM:\s*(\d+)/)?.[1];
    t.diagnostic(`${rate} calls a second, with a peak of ${Math.round(Number(peak) / 1024)} MiB`);
  }
});
