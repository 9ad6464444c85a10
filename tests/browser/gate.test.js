// The steps that `cargo run --example shared_gate` prints, with each page checked for accessibility.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { test } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { setting } from "./sandbox.js";

test("the demo of the shared gate works as it says", async (t) => {
  const demo = spawn("cargo", ["run", "--quiet", "--example", "shared_gate"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => demo.kill("SIGINT"));
  const lines = createInterface(demo.stdout)[Symbol.asyncIterator]();
  /** The next address or other part that the demo prints. @param {RegExp} pattern */
  async function printed(pattern) {
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      const found = line.value.match(pattern);
      if (found) return found[0];
    }
    throw new Error(`the demo never printed ${pattern}`);
  }

  const browser = await chromium.launch({ executablePath: setting("CHROMIUM") });
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 360, height: 720 } });
  /** @type {(role: "link" | "button", name: string) => Promise<void>} */
  async function follow(role, name) {
    await Promise.all([page.waitForEvent("load"), page.getByRole(role, { name }).click()]);
    if ((await page.title()) === "Demo issuer") return;
    await page.evaluate(axe.source);
    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
      await page.emulateMedia({ colorScheme });
      assert.deepEqual(
        await page.evaluate("axe.run().then((found) => found.violations.map((v) => v.id))"),
        [],
        name,
      );
    }
    assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name);
  }

  await page.goto(await printed(/http:\S+\/connections/));
  await follow("link", "author");
  await follow("button", "Connect");
  await printed(/held until a person approves it/);
  await follow("link", "Approvals");
  await follow("link", "create_note");
  await follow("button", "Sign out");
  await follow("link", "Approvals");
  await follow("link", "lead");
  await follow("link", "create_note");
  await follow("button", "Approve");
  await printed(/Done\./);
});
