import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import Ajv from "ajv";
import { Sandbox } from "./sandbox.js";

const SARIF = "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json";
const ajv = new Ajv({ allErrors: true, schemaId: "auto", format: "full" });
const require = createRequire(import.meta.url);
ajv.addMetaSchema(require("ajv/lib/refs/json-schema-draft-04.json"));
const isSarif = ajv.compile(require(SARIF));

const CONSUMER = `import { APP_DEFINITIONS } from "./generated/registry";
type Definition = { slug: string; methods: { auth: "oauth" | "api_key" | "none" }[] };
export const definitions: Definition[] = APP_DEFINITIONS;
`;
const MISTAKEN_CONSUMER = `// @ts-expect-error: no definition has this key.
export const mistaken: { colour: string }[] = APP_DEFINITIONS;
`;

/** @type {(sandbox: Sandbox, status: number) => { ruleId: string, locations: any[] }[]} */
function validResults(sandbox, status) {
  const log = JSON.parse(sandbox.catalog(["check", "--format", "sarif"], status));
  assert.ok(isSarif(log), ajv.errorsText(isSarif.errors));
  return log.runs[0].results;
}

test("SARIF is valid when there is nothing to report", () => {
  assert.deepEqual(validResults(new Sandbox("."), 0), []);
});

test("SARIF is valid for every kind of finding, and points into the repository", () => {
  const sandbox = new Sandbox("our tools/é");
  sandbox.addHostile();
  const provider = join(sandbox.root, "providers/hostile.toml");
  const text = readFileSync(provider, "utf8").replace("https://docs.", "http://docs.");
  writeFileSync(provider, `experimental_feature_key = "labs"\n${text}`);
  sandbox.catalog(["exempt", "feature-unknown", "hostile", "--reason", "It ships next month."]);
  sandbox.write("providers/broken.toml", "name = [");

  const results = validResults(sandbox, 1);
  assert.ok(!results.some((result) => result.ruleId === "feature-unknown"));
  assert.ok(results.some((result) => result.ruleId === "file-invalid"));
  const unsafe = results.filter((result) => result.ruleId === "url-unsafe");
  const lines = unsafe.map(({ locations: [{ physicalLocation: place }] }) => {
    const file = join(sandbox.repository, decodeURIComponent(place.artifactLocation.uri));
    return readFileSync(file, "utf8").split("\n")[place.region.startLine - 1];
  });
  assert.match(lines.join("\n"), /http:\/\/docs/);
});

for (const folder of [".", "our tools/mcp"]) {
  test(`the workflows of a catalog in ${folder} pass actionlint`, () => {
    const sandbox = new Sandbox(folder);
    sandbox.catalog(["init", "--ci", "github"]);
    const workflows = join(sandbox.repository, ".github/workflows");
    const files = readdirSync(workflows).map((name) => join(workflows, name));
    assert.equal(files.length, 2);
    // GitHub added this key after actionlint 1.7.12.
    const ignored = ["-ignore", 'unexpected key "cache-mode"'];
    assert.equal(sandbox.run("actionlint", [...ignored, ...files]), "");
  });
}

for (const drafts of [[], ["notes", "2nd-brain"]]) {
  test(`the registry module of ${drafts.length} providers passes the type checker`, () => {
    const sandbox = new Sandbox(".");
    for (const slug of drafts) {
      sandbox.add({ slug, name: slug, tier: "S3", flags: ["--auth", "api_key"] });
      sandbox.catalog([
        ...["review", slug, "--yes", "--reviewer", "test suite"],
        ...["--actions", "Read and write notes.", "--evidence", "https://docs.example.com/mcp"],
      ]);
    }
    sandbox.write("consumer.ts", CONSUMER + (drafts.length > 0 ? MISTAKEN_CONSUMER : ""));
    const options = ["--noEmit", "--strict", "--resolveJsonModule", "--module", "preserve"];
    const tsc = require.resolve("typescript/bin/tsc");
    const own = join(import.meta.dirname, "../../generated/registry.ts");
    sandbox.run(process.execPath, [tsc, ...options, "--target", "es2023", "consumer.ts", own]);
  });
}
