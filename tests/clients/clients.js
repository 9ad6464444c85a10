// How to run one turn of each client, with nobody at the keyboard, in a project that it trusts.

import { join } from "node:path";

/** @param {string} path */
const installed = (path) => join(import.meta.dirname, "node_modules", path);
const platform = `linux-${process.arch}`;

/**
 * @typedef {object} Turn
 * @property {string[]} command
 * @property {Record<string, string>} env
 * @property {Record<string, string>} home The files of its home folder.
 *
 * @typedef {object} Client
 * @property {string} title
 * @property {RegExp} asks What it says where it would have asked a person.
 * @property {string} [managed] The folder in /etc that holds its allow-list.
 * @property {(model: string, project: string, other: string) => Turn} turn The user has added the
 *   server at `other` by themselves.
 */

/** @type {Record<string, Client>} */
export const CLIENTS = {
  claude: {
    title: "Claude Code",
    managed: "claude-code",
    asks: /requested permissions/,
    turn: (model, project, other) => ({
      command: [installed(`@anthropic-ai/claude-code-${platform}/claude`), "-p", "hi"],
      env: {
        ANTHROPIC_BASE_URL: model,
        ANTHROPIC_API_KEY: "dummy",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
        ENABLE_TOOL_SEARCH: "false",
      },
      home: {
        ".claude.json": JSON.stringify({
          mcpServers: { other: { type: "http", url: other } },
          projects: { [project]: { hasTrustDialogAccepted: true } },
        }),
      },
    }),
  },
  codex: {
    title: "Codex",
    managed: "codex",
    asks: /interactive approval is unavailable/,
    turn: (model, project, other) => ({
      command: [
        process.execPath,
        installed("@openai/codex/bin/codex.js"),
        "exec",
        "--strict-config",
        "hi",
      ],
      env: {},
      home: {
        ".codex/config.toml": `model = "mock"
          model_provider = "mock"
          model_providers.mock = { name = "mock", base_url = "${model}/v1" }
          mcp_servers.other.url = "${other}"
          projects."${project}".trust_level = "trusted"`,
      },
    }),
  },
  gemini: {
    title: "Gemini CLI",
    managed: "gemini-cli",
    asks: /requires user confirmation/,
    turn: (model, _, other) => ({
      command: [
        ...[process.execPath, installed("@google/gemini-cli/bundle/gemini.js")],
        ...["-m", "gemini-2.5-flash", "-p", "hi"],
      ],
      env: {
        GOOGLE_GEMINI_BASE_URL: model,
        GEMINI_API_KEY: "dummy",
        GEMINI_CLI_TRUST_WORKSPACE: "true",
      },
      home: {
        ".gemini/settings.json": JSON.stringify({
          security: { auth: { selectedType: "gemini-api-key" } },
          mcpServers: { other: { httpUrl: other, trust: true } },
          privacy: { usageStatisticsEnabled: false },
        }),
      },
    }),
  },
  opencode: {
    title: "opencode",
    asks: /permission requested/,
    turn: (model, _, other) => ({
      command: [installed(`opencode-${platform}/bin/opencode`), "run", "hi"],
      env: { OPENCODE_DISABLE_MODELS_FETCH: "1", OPENCODE_DISABLE_DEFAULT_PLUGINS: "1" },
      home: {
        ".config/opencode/opencode.json": JSON.stringify({
          model: "anthropic/claude-sonnet-4-5",
          mcp: { other: { type: "remote", url: other } },
          provider: { anthropic: { options: { baseURL: `${model}/v1`, apiKey: "dummy" } } },
        }),
      },
    }),
  },
};
