// Times the gallery of a large site in headless Chromium, and prints a Markdown table.
// Usage: CATALOG=BINARY CHROMIUM=BINARY node speed.js

import { statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { Sandbox, setting } from "./sandbox.js";

const PROVIDERS = 7000;
const RUNS = 5;
const QUERIES = ["r", "records", "records 1", "records 12", "nothing", ""];

/** @param {number[]} times */
const median = (times) => Math.round(times.toSorted((a, b) => a - b)[times.length >> 1] ?? 0);

const sandbox = new Sandbox(".");
const servers = Array.from({ length: PROVIDERS }, (_, n) => ({
  name: `com.example/records-${n}`,
  description: "Find and edit the team's records.",
  remotes: [{ type: "streamable-http", url: `https://records-${n}.example/mcp` }],
}));
sandbox.write("servers.json", JSON.stringify({ servers }));
sandbox.catalog(["import", "registry", "servers.json"]);
sandbox.catalog(["site", "site"]);
const gallery = join(sandbox.root, "site/index.html");

/** In the page: searches, and gives the time until the results are laid out. @param {string} query */
function search(query) {
  const box = /** @type {HTMLInputElement} */ (document.querySelector("[name=q]"));
  const started = performance.now();
  box.value = query;
  box.dispatchEvent(new Event("input", { bubbles: true }));
  document.body.getBoundingClientRect();
  return performance.now() - started;
}

const browser = await chromium.launch({ executablePath: setting("CHROMIUM") });
const loads = [];
const searches = [];
for (let run = 0; run < RUNS; run++) {
  const page = await browser.newPage({ offline: true });
  const started = performance.now();
  await page.goto(pathToFileURL(gallery).href);
  loads.push(performance.now() - started);
  for (const query of QUERIES) searches.push(await page.evaluate(search, query));
  await page.close();
}
await browser.close();

const size = (statSync(gallery).size / 2 ** 20).toFixed(1);
console.log(`| The gallery of ${PROVIDERS} providers (${size} MiB) | Median |
| --- | --- |
| From opening it until its filters respond | ${median(loads)} ms |
| One change of the search, including layout | ${median(searches)} ms |`);
