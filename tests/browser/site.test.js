import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { MARKUP, Sandbox, setting } from "./sandbox.js";

/** @typedef {import("playwright-core").Page} Page */

const FILLERS = 70;
const ALL = `${FILLERS + 4} providers`;
const PAGES = ["index.html", "queue.html", "pages/notes.html", "pages/hostile.html"];

function build() {
  const sandbox = new Sandbox(".");
  const tools = [
    ["get_note", "Returns a note.\nArchived ones too."],
    ["delete_note", "Deletes a note."],
    ["list_tags", "Lists the tags."],
  ];
  const oauth = ["--auth", "oauth", "--scope", "notes:write"];
  sandbox.add({ slug: "notes", name: "Notes", tier: "S2", flags: oauth, tools });
  sandbox.add({ slug: "cafe", name: "Café Notes", tier: "S1", flags: ["--auth", "none"] });
  sandbox.add({ slug: "beta", name: "Beta", tier: "S4", flags: ["--auth", "api_key"] });
  sandbox.addHostile();
  const beta = readFileSync(join(sandbox.root, "providers/beta.toml"), "utf8");
  sandbox.write("providers/beta.toml", `experimental_feature_key = "labs"\n${beta}`);
  sandbox.catalog([
    ...[
      "review",
      "notes",
      "--yes",
      "--reviewer",
      "test suite",
      "--actions",
      "Read and delete notes.",
    ],
    ...["--evidence", "https://docs.example.com/mcp"],
  ]);
  const changed = [["get_note", "Returns a note.\nArchived ones too. Old notes are erased."]];
  sandbox.list([...changed, ...tools.slice(1)], "Notes");
  sandbox.catalog(["refresh", "notes", "--tools", "tools.json"]);
  const servers = Array.from({ length: FILLERS }, (_, n) => ({
    name: `com.example/filler-${n}`,
    remotes: [{ type: "streamable-http", url: `https://filler.example.com/${n}` }],
  }));
  sandbox.write("servers.json", JSON.stringify({ servers }));
  sandbox.catalog(["import", "registry", "servers.json"]);
  sandbox.catalog(["site", "the site"]);
  return `${pathToFileURL(join(sandbox.root, "the site"))}/`;
}

const site = build();
const browser = await chromium.launch({
  executablePath: setting("CHROMIUM"),
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

/**
 * Runs `use` on a page, which may log no error, open no dialog and ask for nothing but the site.
 * @param {string} path
 * @param {(page: Page) => Promise<void>} use
 * @param {import("playwright-core").BrowserContextOptions} options
 */
async function visit(path, use, options = {}) {
  const page = await browser.newPage({ offline: true, ...options });
  /** @type {string[]} */
  const faults = [];
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => dialog.dismiss().finally(() => faults.push("a dialog")));
  page.on("request", (request) => request.url().startsWith(site) || faults.push(request.url()));
  await page.goto(site + path);
  await use(page);
  await page.close();
  assert.deepEqual(faults, []);
}

const names = (/** @type {Page} */ page) => page.locator("#results h2").allTextContents();
const status = (/** @type {Page} */ page) => page.getByRole("status").textContent();
const focused = (/** @type {Page} */ page) => page.locator(":focus").textContent();

test("search finds names first, then hosts, scopes and tools", () =>
  visit("index.html", async (page) => {
    for (const [query, ...found] of [
      ["NOTES", "Notes", "Café Notes"],
      ["notes café", "Café Notes"],
      ["beta.example.com", "Beta"],
      ["notes:write", "Notes"],
      ["delete_note", "Notes"],
      ["nothing (.* at all"],
    ]) {
      await page.locator("[name=q]").fill(query ?? "");
      assert.deepEqual(await names(page), found, query);
    }
    assert.ok(await page.getByText("No provider matches").isVisible());
  }));

test("each filter narrows the list, and they combine", async () => {
  for (const [filters, ...found] of [
    ["tier=S1", "Café Notes"],
    ["auth=api_key", "Beta"],
    ["review=pending", "Notes"],
    ["availability=store", "Notes"],
    ["availability=feature", "Beta"],
    ["scope=WRITE", "Notes"],
    ["tool=delete", "Notes"],
    ["q=notes&review=missing", "Café Notes"],
    ["tool=delete&tier=S4"],
  ]) {
    await visit("index.html", async (page) => {
      for (const [name, value] of new URLSearchParams(filters)) {
        const control = page.locator(`[name=${name}]`);
        await (["q", "scope", "tool"].includes(name)
          ? control.fill(value)
          : control.selectOption(value));
      }
      assert.deepEqual(await names(page), found, filters);
      assert.equal(await status(page), `${found.length} of ${ALL}`);
    });
  }
});

test("filters survive going back, and a scope leads to all who request it", () =>
  visit("index.html", async (page) => {
    await page.getByLabel("Tool", { exact: true }).fill("delete");
    assert.equal(await page.locator(".hits").textContent(), "delete_note");
    await page.getByRole("link", { name: "Notes" }).click();
    await page.waitForURL(/notes\.html/);
    await page.goBack();
    assert.deepEqual(await names(page), ["Notes"]);
    await page.getByRole("button", { name: "Clear filters" }).click();
    assert.equal(await status(page), ALL);

    await page.goto(`${site}pages/notes.html`);
    await page.getByRole("link", { name: "notes:write" }).click();
    await page.waitForURL(/index\.html/);
    assert.deepEqual(await names(page), ["Notes"]);
  }));

test("going back undoes one filter, and keeps the pages that were shown", () =>
  visit("index.html", async (page) => {
    await page.getByRole("button", { name: "Show more" }).click();
    await page.getByLabel("Tier").selectOption("S1");
    await page.locator("[name=q]").pressSequentially("zzz");
    await page.goBack();
    assert.deepEqual(await names(page), ["Café Notes"]);
    await page.goBack();
    assert.equal((await names(page)).length, FILLERS + 4);
    await page.getByRole("link", { name: "Notes", exact: true }).click();
    await page.waitForURL(/notes\.html/);
    await page.goBack();
    assert.equal((await names(page)).length, FILLERS + 4);
  }));

test("a filter in the address is applied in any case, or reported", async () => {
  await visit("index.html?Auth=API_KEY#TIER=s4", async (page) => {
    assert.deepEqual(await names(page), ["Beta"]);
    assert.ok(await page.locator("#ignored").isHidden());
    await page.getByRole("button", { name: "Clear filters" }).click();
    await page.reload();
    assert.equal(await status(page), ALL);
  });
  await visit("index.html#tier=S9&colour=red", async (page) => {
    assert.match(await page.getByRole("alert").innerText(), /tier=S9, colour=red$/);
  });
});

test("a tool filter says how many providers it knows nothing about", () =>
  visit("index.html#tool=delete", async (page) => {
    assert.match(await page.locator("#unknown").innerText(), /^72 more providers may match/);
  }));

test("a queue card leads to the ranked changes, and the failing status to the failures", () =>
  visit("index.html", async (page) => {
    await page.getByRole("link", { name: "Fails" }).click();
    assert.ok(await page.locator("#failures").getByRole("link", { name: "Beta" }).isVisible());
    await page.locator("[name=q]").fill("delete_note");
    await page.locator("#results > li").click({ position: { x: 8, y: 8 } });
    await page.waitForURL(/notes\.html/);
    const first = page.locator(".panel").first().locator(".flagged");
    assert.equal(await first.locator(".after ins").innerText(), "Old notes are erased.");
    assert.doesNotMatch(await first.locator(".before").innerText(), /erased/);
  }));

test("a method's tools are counted and filtered", () =>
  visit("pages/notes.html", async (page) => {
    const shown = () => page.locator(".tools summary:visible code").allTextContents();
    assert.deepEqual(await shown(), ["get_note", "list_tags", "delete_note"]);
    await page.getByLabel("Mode").selectOption({ label: "allow (1)" });
    assert.deepEqual(await shown(), ["list_tags"]);
    await page.getByLabel("Class").selectOption("destructive");
    assert.equal(await page.locator("output").innerText(), "0 of 3 tools");
  }));

test("a card shows its logo on both backgrounds, and its feature key", () =>
  visit("index.html#q=beta", async (page) => {
    assert.ok(await page.getByText("Feature key: labs").isVisible());
    for (const background of [".on-light", ".on-dark"]) {
      const logo = page.locator(`${background} img`);
      await logo.evaluate((/** @type {HTMLImageElement} */ image) => image.decode());
      assert.ok(await logo.isVisible());
    }
  }));

test("the queue has what awaits review, highest tier first", () =>
  visit("queue.html", async (page) => {
    assert.equal(await status(page), ALL);
    assert.ok(await page.getByText("catalog review beta").isVisible());
    await page.getByRole("button", { name: "Show more" }).click();
    assert.deepEqual((await names(page)).slice(-3), [MARKUP, "Notes", "Café Notes"]);
  }));

test("the keyboard alone leads from the gallery to a tool's description", () =>
  visit("index.html", async (page) => {
    await page.keyboard.press("Tab");
    assert.equal(await focused(page), "Skip to the content");
    await page.keyboard.press("/");
    await page.keyboard.type("notes");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Tab");
    assert.equal(await focused(page), "Café Notes");
    await page.keyboard.press("Shift+Tab");
    await page.keyboard.press("Enter");
    await page.waitForURL(/notes\.html/);
    for (let stops = 0; stops < 20; stops++) {
      await page.keyboard.press("Tab");
      if ((await focused(page))?.includes("get_note")) break;
    }
    await page.keyboard.press("Enter");
    assert.ok(await page.locator("pre", { hasText: "Archived ones too." }).isVisible());
  }));

test("a long list comes in pages, and the focus follows", () =>
  visit("index.html", async (page) => {
    assert.equal((await names(page)).length, 60);
    await page.locator("#more").press("Enter");
    assert.equal(await focused(page), (await names(page))[60]);
    assert.equal((await names(page)).length, FILLERS + 4);
    assert.ok(await page.locator("#more").isHidden());
  }));

test("without scripts, every provider is listed", () =>
  visit(
    "index.html",
    async (page) => {
      assert.equal(await page.locator("#results > li:visible").count(), FILLERS + 4);
      assert.ok(await page.locator("#filters").isHidden());
    },
    { javaScriptEnabled: false },
  ));

test("hostile text stays text", async () => {
  for (const path of ["index.html#tool=onerror", "queue.html#q=onerror", "pages/hostile.html"]) {
    await visit(path, async (page) => {
      assert.ok(await page.getByRole("heading", { name: MARKUP }).first().isVisible());
      const injected = "body script, img:not([src*='logos/']), [onerror], [href^=javascript]";
      assert.equal(await page.locator(injected).count(), 0);
      assert.ok(!(await page.content()).includes("\u202e"));
    });
  }
});

test("the policy stops a script that a catalog's own template adds", async () => {
  const sandbox = new Sandbox(".");
  sandbox.write(
    "templates/gallery.html.jinja",
    "<title>quiet</title><script>document.title = 'ran'</script>",
  );
  sandbox.catalog(["site", "site"]);
  const page = await browser.newPage({ offline: true });
  await page.goto(pathToFileURL(join(sandbox.root, "site/index.html")).href);
  assert.equal(await page.title(), "quiet");
});

for (const path of PAGES) {
  test(`${path} fits a narrow phone`, () =>
    visit(
      path,
      async (page) => {
        assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
      },
      { viewport: { width: 320, height: 640 }, isMobile: true },
    ));

  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    test(`axe finds no fault with ${path} in the ${colorScheme} theme`, () =>
      visit(
        path,
        async (page) => {
          await page.evaluate(axe.source);
          /** @type {axe.AxeResults} */
          const { violations } = await page.evaluate("axe.run({ preload: false })");
          assert.deepEqual(
            violations.map(({ id, nodes }) => `${id}: ${nodes[0]?.html}`),
            [],
          );
        },
        { colorScheme },
      ));
  }
}
