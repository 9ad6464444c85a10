// The client that the MCP conformance suite tests: `catalog` itself, run as a maintainer would.
// The suite passes the server's URL. docs/testing.md says how to run it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** What the suite tells a client that it has registered beforehand. */
interface Credentials {
  client_id?: string;
  client_secret?: string;
}

interface Observation {
  sign_in: { auth: string; issuer?: { id: string; cimd?: boolean } };
}

/** The suite expects this client ID, and never fetches it. */
const CLIENT_DOCUMENT = "https://conformance-test.local/client-metadata.json";
const DOCS = "https://docs.example.com/mcp";

const server = process.argv[2];
if (!server) throw new Error("give the URL of the server to sign in to");
const credentials: Credentials = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const scratch = mkdtempSync(join(tmpdir(), "catalog-conformance-"));
const folder = join(scratch, "catalog");

/** Runs one command, and opens any address that it prints, as its user would. */
async function catalog(...args: string[]): Promise<void> {
  const child = spawn(process.env.CATALOG ?? "catalog", args, {
    cwd: folder,
    stdio: ["ignore", "inherit", "pipe"],
    env: {
      PATH: process.env.PATH,
      CATALOG_ALLOW_HOST: "localhost,127.0.0.1",
      CATALOG_STATE_DIR: join(scratch, "state"),
      CATALOG_CLIENT_SECRET: credentials.client_secret,
    },
  });
  const ended = once(child, "close");
  for await (const line of createInterface(child.stderr)) {
    console.error(line);
    if (line.startsWith("http://localhost:")) await fetch(line);
  }
  const [status] = await ended;
  if (status !== 0) throw new Error(`catalog ${args[0]} exited with ${status}`);
}

function observed(): Observation["sign_in"] {
  const ledger = join(folder, "ledger", "mock");
  const [file] = readdirSync(ledger).filter((name) => name.endsWith(".observed.json"));
  if (!file) throw new Error("the ledger holds no observation");
  const observation: Observation = JSON.parse(readFileSync(join(ledger, file), "utf8"));
  return observation.sign_in;
}

/** Reviews, signs in and lists the tools. A new issuer voids the review, so it starts over. */
async function connect(): Promise<void> {
  await catalog(
    ...["review", "mock", "--yes", "--reviewer", "conformance", "--evidence", DOCS],
    ...["--actions", "Whatever the mock offers."],
    ...["--reason", "The mock chooses the scopes where it names none."],
  );
  const { auth, issuer } = observed();
  const client = credentials.client_id ?? (issuer?.cimd ? CLIENT_DOCUMENT : undefined);
  const login = ["login", "mock", "--wait", "10", ...(client ? ["--client-id", client] : [])];
  if (process.env.MCP_CONFORMANCE_SCENARIO?.includes("client-credentials")) {
    login.push("--client-credentials");
  }
  const failure = auth === "none" ? undefined : await catalog(...login).catch((error) => error);
  await catalog("refresh", "mock");
  if (observed().issuer?.id !== issuer?.id) return connect();
  if (failure) throw failure;
}

try {
  mkdirSync(folder);
  await catalog("init");
  await catalog(
    ...["ingest", server, "--name", "Mock", "--description", "A mock of the conformance suite."],
    ...["--category", "developer", "--tier", "S1", "--docs", DOCS],
  );
  await connect();
} catch (error) {
  console.error(String(error));
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true });
}
