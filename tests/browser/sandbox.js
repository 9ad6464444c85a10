import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export const MARKUP = `"><img src=x onerror=alert(1)></pre><script>alert(1)</script> [a](javascript:alert(1)) {0}`;

/** A variable that `run` sets. @param {string} name */
export function setting(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; start the tests with tests/browser/run`);
  return value;
}

/** A scratch repository, with a catalog in one of its folders. */
export class Sandbox {
  /** @param {string} folder */
  constructor(folder) {
    this.repository = mkdtempSync(join(tmpdir(), "catalog-"));
    this.root = join(this.repository, folder);
    process.on("exit", () => rmSync(this.repository, { recursive: true }));
    mkdirSync(this.root, { recursive: true });
    this.run("git", ["init", "--quiet", this.repository]);
    this.catalog(["init"]);
  }

  /** @type {(program: string, args: string[], status?: number) => string} */
  run = (program, args, status = 0) => {
    const outcome = spawnSync(program, args, { cwd: this.root, encoding: "utf8" });
    if (outcome.status === status) return outcome.stdout;
    const printed = outcome.error ?? outcome.stdout + outcome.stderr;
    throw new Error(`${program} ${args.join(" ")} exited ${outcome.status}: ${printed}`);
  };

  /** @type {(args: string[], status?: number) => string} */
  catalog = (args, status) => this.run(setting("CATALOG"), args, status);

  /** @type {(path: string, content: string) => void} */
  write = (path, content) => {
    mkdirSync(dirname(join(this.root, path)), { recursive: true });
    writeFileSync(join(this.root, path), content);
  };

  /**
   * Saves names and descriptions as `tools.json`, each with one `argument`.
   * @param {string[][]} tools
   * @param {string} argument
   */
  list(tools, argument) {
    const inputSchema = { type: "object", properties: { [argument]: { type: "string" } } };
    const list = tools.map(([name, description]) => ({ name, description, inputSchema }));
    this.write("tools.json", JSON.stringify({ tools: list }));
  }

  /**
   * Drafts a provider without contacting its server.
   * @param {{ slug: string, name: string, tier: string, flags: string[], tools?: string[][] }} draft
   */
  add({ slug, name, tier, flags, tools = [] }) {
    this.list(tools, name);
    this.catalog([
      ...["ingest", `https://${slug}.example.com/mcp`, "--offline", "--slug", slug, "--name", name],
      ...["--description", `Work with ${name}.`, "--category", "other", "--tier", tier],
      ...["--docs", "https://docs.example.com/mcp", ...flags],
      ...(tools.length > 0 ? ["--tools", "tools.json"] : []),
    ]);
  }

  /** Adds a provider whose every text is markup. */
  addHostile() {
    const [flags, tools] = [
      ["--auth", "oauth", "--scope", "<b>all</b>"],
      [[MARKUP, `${MARKUP}\u202e`]],
    ];
    this.add({ slug: "hostile", name: MARKUP, tier: "S3", flags, tools });
  }
}
