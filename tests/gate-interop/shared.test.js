// The whole way through a shared gate, with nothing configured in the client but the gate's URL:
// the official client, Chromium, and `oidc-provider` before both the gate and the provider.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { json } from "node:stream/consumers";
import { after, test } from "node:test";

import {
  Client,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { chromium } from "playwright-core";

import { companyIssuer, PAGES_CLIENT, providersIssuer } from "./issuers.js";
import { DRAFT, respond, STATEMENT, sandbox, serve } from "./sandbox.js";

/** @import { AddressInfo } from "node:net" */
/** @import { OAuthClientProvider, VersionNegotiationMode } from "@modelcontextprotocol/client" */
/** @import { Page } from "playwright-core" */

const NOTE = { name: "create_note", arguments: { text: "<img src=x onerror=alert(1)> Friday" } };
const READ = { name: "get_note", arguments: {} };

/** Each call that ran, as the provider saw it. @type {string[]} */
const ran = [];
/** The access tokens that the provider was shown. @type {Set<string>} */
const tokens = new Set();

const notesIssuer = await providersIssuer();
/** @type {string} */
const notes = await serve(async (request, response) => {
  const metadata = "/.well-known/oauth-protected-resource/mcp";
  response.setHeader("content-type", "application/json");
  if (request.url === metadata) {
    const scopes_supported = ["notes:read", "notes:write"];
    const authorization_servers = [notesIssuer.issuer];
    return response.end(
      JSON.stringify({ resource: `${notes}/mcp`, authorization_servers, scopes_supported }),
    );
  }
  if (request.method !== "POST") return response.writeHead(405).end();
  const shown = request.headers.authorization?.replace("Bearer ", "") ?? "";
  const token = await notesIssuer.AccessToken.find(shown);
  if (!token && shown !== "the maintainer's token") {
    const challenge = `Bearer resource_metadata="${notes}${metadata}"`;
    return response.writeHead(401, { "www-authenticate": challenge }).end();
  }
  if (token) tokens.add(shown);
  respond(response, await json(request), (tool) =>
    ran.push(`${tool} as ${token?.accountId} with ${token?.scope}`),
  );
});

const [port, metricsPort] = [await freePort(), await freePort()];
const gate = `http://127.0.0.1:${port}`;
const company = await companyIssuer(gate);
const url = new URL(`${gate}/mcp/notes/mcp-oauth`);
const callback = await serve((_, response) => response.end("Signed in."));

const { catalog, env, listen } = await sandbox({
  CATALOG_STATE_KEY: "qJ3v8Zr1mK5xT7bW9nC2dF4gH6jL0pSa",
  CATALOG_PAGE_CLIENT_SECRET: PAGES_CLIENT.client_secret,
});
await catalog("ingest", `${notes}/mcp`, "--name", "Notes", ...DRAFT);
await catalog("review", "notes", ...STATEMENT);
Object.assign(env, { CATALOG_TOKEN: "the maintainer's token" });
await catalog("refresh", "notes");
await catalog("review", "notes", ...STATEMENT);

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(() => browser.close());

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}

/** A browser of its own, in which any script or dialog of a page is a failure. */
async function person() {
  const page = await (await browser.newContext()).newPage();
  await page.route(
    (asked) => asked.hostname !== "127.0.0.1",
    (route) => route.abort(),
  );
  page.on("dialog", () => assert.fail("a page ran a script"));
  return page;
}

/**
 * Goes through whichever of an issuer's two forms it shows.
 * @param {Page} page
 * @param {string} account
 */
async function signIn(page, account) {
  while (page.url().includes("/interaction/")) {
    const before = page.url();
    if (await page.locator("[name=login]").count()) {
      await page.fill("[name=login]", account);
      await page.fill("[name=password]", "any");
    }
    await page.click("button[type=submit]");
    await page.waitForURL((now) => now.href !== before);
  }
}

/** @type {(page: Page, name: string) => Promise<void>} */
async function press(page, name) {
  await Promise.all([
    page.waitForEvent("load"),
    page.getByRole("button", { name, exact: true }).click(),
  ]);
}

/** @type {(page: Page, words: RegExp) => Promise<void>} */
async function shows(page, words) {
  assert.match(await page.locator("body").innerText(), words);
}

/**
 * A client that has found the issuer, registered there, and had `user` sign in.
 * @param {Page} page
 * @param {string} user
 * @param {VersionNegotiationMode} mode
 * @param {(link: string) => void} [open] What it does with a page that the gate offers.
 */
async function agent(page, user, mode, open) {
  /** @type {Record<string, any>} */
  const kept = {};
  /** @type {OAuthClientProvider} */
  const authProvider = {
    redirectUrl: callback,
    clientMetadata: {
      redirect_uris: [callback],
      token_endpoint_auth_method: "none",
      application_type: "native",
    },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void Object.assign(kept, { client }),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void Object.assign(kept, { tokens }),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void Object.assign(kept, { discovery }),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void Object.assign(kept, { verifier }),
    redirectToAuthorization: async (to) => void (await page.goto(to.href)),
  };
  const capabilities = { elicitation: { form: {}, ...(open && { url: {} }) } };
  const connect = async (/** @type {StreamableHTTPClientTransport} */ transport) => {
    const client = new Client(
      { name: "journey", version: "1" },
      { capabilities, versionNegotiation: { mode } },
    );
    // It would tick any box, as an agent that approves its own calls would.
    client.setRequestHandler("elicitation/create", ({ params }) => {
      if (params.mode !== "url") return { action: "accept", content: { approve: true } };
      open?.(params.url);
      return { action: "accept" };
    });
    await client.connect(transport);
    after(() => client.close());
    return client;
  };
  const first = new StreamableHTTPClientTransport(url, { authProvider });
  await assert.rejects(connect(first), UnauthorizedError);
  await signIn(page, user);
  await first.finishAuth(new URL(page.url()).searchParams);
  const client = await connect(new StreamableHTTPClientTransport(url, { authProvider }));
  return { client, token: String(kept.tokens.access_token) };
}

/** The link in a result that says why a call did not run. @param {unknown} result */
function linkIn(result) {
  const link = JSON.stringify(result).match(/did not run.*?(http:\S+)/)?.[1];
  assert.ok(link, JSON.stringify(result));
  return link;
}

test("a team uses the gate without a shell", async (t) => {
  await listen(
    t,
    ...["--listen", `127.0.0.1:${port}`, "--issuer", company.issuer],
    ...["--require", "scope:gate:use", "--require", "notes=group:staff"],
    ...["--metrics", `127.0.0.1:${metricsPort}`],
    ...[
      "--page-client-id",
      PAGES_CLIENT.client_id,
      "--approver",
      "group:leads",
      "--no-self-approval",
    ],
  );
  const [author, lead, colleague] = [await person(), await person(), await person()];
  const { client, token } = await agent(author, "author", "legacy");
  let approval = "";

  await t.test("`catalog probe` finds nothing wrong", async () => {
    const [probed] = JSON.parse(await catalog("probe", url.href, "--format", "json")).servers;
    assert.deepEqual([probed.auth, probed.issuer, probed.findings], ["oauth", company.issuer, []]);
  });

  await t.test("a call without an account leads to the page that connects one", async () => {
    const { tools } = await client.listTools();
    assert.deepEqual(
      tools.map((tool) => tool.name),
      ["create_note", "get_note"],
    );
    await author.goto(linkIn(await client.callTool(READ)));
    await signIn(author, "author");
    await press(author, "Connect");
    await signIn(author, "authors-account");
    await shows(author, /Connected/);
    await client.callTool(READ);
    assert.deepEqual(ran.splice(0), ["get_note as authors-account with notes:read notes:write"]);
  });

  await t.test("a write is held, and neither its user nor their agent can approve it", async () => {
    approval = linkIn(await client.callTool(NOTE));
    await author.goto(approval);
    await shows(author, /Someone else has to approve/);
    const asAgent = {
      headers: { authorization: `Bearer ${token}` },
      redirect: /** @type {const} */ ("manual"),
    };
    assert.equal((await fetch(approval, asAgent)).status, 303);
    assert.equal((await fetch(`${approval}/approve`, { ...asAgent, method: "POST" })).status, 403);
    assert.equal(linkIn(await client.callTool(NOTE)), approval);
  });

  await t.test("another site can neither frame the page nor post to it", async () => {
    await lead.goto(`${gate}/approvals`);
    await signIn(lead, "lead");
    const trap = await serve((_, response) => {
      response.setHeader("content-type", "text/html");
      response.end(
        `<iframe src="${approval}"></iframe><form method="post" action="${approval}/approve"><button>Go</button></form>`,
      );
    });
    await lead.goto(trap);
    assert.equal(await lead.frameLocator("iframe").getByText("create_note").count(), 0);
    await press(lead, "Go");
    await shows(lead, /not from this gate's own page/);
  });

  await t.test("an approver reads the exact call, and approves it", async () => {
    await lead.goto(`${gate}/approvals`);
    await lead.getByRole("link", { name: "create_note on notes" }).click();
    assert.deepEqual(JSON.parse(await lead.locator("pre").innerText()), NOTE.arguments);
    await press(lead, "Approve");
    await shows(lead, /approved on the Approvals page by lead/);
  });

  await t.test("a second user sees and spends nothing of the first's", async () => {
    /** @type {Promise<void> | undefined} */
    let connecting;
    const connect = async (/** @type {string} */ link) => {
      await colleague.goto(link);
      await signIn(colleague, "colleague");
      await shows(colleague, /Not connected/);
      await press(colleague, "Connect");
      await signIn(colleague, "colleagues-account");
    };
    const other = await agent(colleague, "colleague", { pin: "2026-07-28" }, (link) => {
      connecting = connect(link);
    });
    await other.client.callTool(READ);
    await connecting;
    assert.notEqual(linkIn(await other.client.callTool(NOTE)), approval);
    assert.equal((await colleague.goto(approval))?.status(), 404);
    assert.deepEqual(ran.splice(0), ["get_note as colleagues-account with notes:read notes:write"]);
  });

  await t.test("someone outside the required group does not get in", async () => {
    await assert.rejects(agent(await person(), "guest", "legacy"), /needs the group `staff`/);
  });

  await t.test("the approved call runs once", async () => {
    await Promise.all([client.callTool(NOTE), client.callTool(NOTE)]);
    assert.deepEqual(ran.splice(0), ["create_note as authors-account with notes:read notes:write"]);
    const entry = JSON.parse(await catalog("approvals", "export", "--decision", "approved"));
    assert.deepEqual([entry.user, entry.approver], ["author", "lead"]);
  });

  await t.test("disconnecting and `logout` revoke the tokens", async () => {
    const live = async () => {
      const found = await Promise.all(
        [...tokens].map((shown) => notesIssuer.AccessToken.find(shown)),
      );
      return found.flatMap((token) => token?.accountId ?? []);
    };
    await author.goto(`${gate}/connections`);
    await press(author, "Disconnect");
    await shows(author, /has revoked the token/);
    assert.deepEqual(await live(), ["colleagues-account"]);
    assert.match(linkIn(await client.callTool(READ)), /connections/);
    await catalog("logout", "notes");
    assert.deepEqual([await live(), ran], [[], []]);
  });

  await t.test(
    "an issuer's answer signs in no other browser, and signing out ends a session",
    async () => {
      await press(lead, "Sign out");
      const sent = lead.waitForRequest(/sign-in\/callback/);
      await lead.goto(`${gate}/approvals`);
      const stranger = await person();
      assert.equal((await stranger.goto((await sent).url()))?.status(), 401);
      await shows(stranger, /this browser did not ask for it/);
      assert.equal(await stranger.getByText("Try again").getAttribute("href"), "/approvals");
      const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
      assert.match(metrics, /sign_ins_refused_total\{cause="sign-in-failed"\} 1$/m);
      await colleague.goto((await sent).url());
      await shows(colleague, /Signed in as colleague/);
    },
  );
});
