//! The clients. `tests/clients` holds these descriptions against the real programs.

use serde_json::{Value, json};

use super::description::Names::{Server as TheServer, Tools};
use super::description::Rule::{
    Enable, Item, ItemIfNone, Items, List, Member, Note, OwnRestrictions, Patterns, Restrictions,
    Set, Table,
};
use super::description::{
    Client, EntryKeys, Layout, Naming, OwnClient, Place, Rule, Scopes, UrlKeys, Variables,
};
use super::server::Server;
use crate::model::Mode::{self, Allow, Ask, Deny};

const OFFERED: &[Mode] = &[Allow, Ask];

const MATCHES_NAMES: Rule = Note(
    "Without the gate, a tool that changes keeps its mode, a server's instructions and sign-in are \
     not compared with the review, and a command sees the client's environment.",
);
const CANNOT_ASK: Rule = Note(
    "This client cannot show the gate's question, so a call that asks waits for `catalog approvals`.",
);

const COMMON_KEYS: EntryKeys = EntryKeys {
    command_type: None,
    arguments: Some("args"),
    env: "env",
    http: UrlKeys(None, "url"),
    sse: Some(UrlKeys(None, "url")),
    headers: "headers",
    scopes: Scopes::List("scopes"),
    own_client: None,
};

const OWN_OAUTH_CLIENT: Option<OwnClient> = Some(OwnClient {
    id: "oauth.clientId",
    secret: "oauth.clientSecret",
    is_needed_for_scopes: false,
});

/// `name` with `_` for all but letters, digits and the characters that are `kept`. JavaScript
/// sees some characters as two.
fn sanitised(name: &str, kept: &str) -> String {
    let spelled = |c: char| match c.is_ascii_alphanumeric() || kept.contains(c) {
        true => c.to_string(),
        false => "_".repeat(c.len_utf16()),
    };
    name.chars().map(spelled).collect()
}

/// The program and the arguments of an entry.
fn words(entry: &Value) -> Vec<&Value> {
    [&entry["command"]].into_iter().chain(entry["args"].as_array().into_iter().flatten()).collect()
}

const CLAUDE_SETTINGS: &str = ".claude/settings.json";
/// One user's own settings for the project, which git ignores.
const CLAUDE_LOCAL: &str = ".claude/settings.local.json";
const CLAUDE_MANAGED: &str = "managed-settings.json";
const CLAUDE_TOOLS: Naming = Naming::Tools { before: "mcp__", after: "__" };

pub const CLAUDE: Client = Client {
    name: "claude",
    title: "Claude Code",
    summary: ".mcp.json for Claude Code, VS Code and Copilot CLI, and Claude Code's permissions",
    entry: EntryKeys {
        command_type: Some("stdio"),
        http: UrlKeys(Some("http"), "url"),
        sse: Some(UrlKeys(Some("sse"), "url")),
        scopes: Scopes::Spaced("oauth.scopes"),
        ..COMMON_KEYS
    },
    variables: Variables::InText { required: "${{}}", optional: "${{}:-}", openings: &["${"] },
    reserved_names: &["claude-in-chrome", "computer-use", "workspace"],
    tool_name: |server, tool| format!("mcp__{server}__{}", sanitised(tool, "-")),
    project: Layout {
        servers: Some(Place(".mcp.json", "mcpServers")),
        always: &[
            Items(Place(CLAUDE_SETTINGS, "enabledMcpjsonServers"), TheServer("{}")),
            Restrictions(Place(CLAUDE_SETTINGS, "disabledMcpjsonServers"), Naming::Server),
            Restrictions(Place(CLAUDE_SETTINGS, "permissions.ask"), CLAUDE_TOOLS),
            Restrictions(Place(CLAUDE_SETTINGS, "permissions.deny"), CLAUDE_TOOLS),
            OwnRestrictions(Place(CLAUDE_LOCAL, "disabledMcpjsonServers"), Naming::Server),
            OwnRestrictions(Place(CLAUDE_LOCAL, "permissions.ask"), CLAUDE_TOOLS),
            OwnRestrictions(Place(CLAUDE_LOCAL, "permissions.deny"), CLAUDE_TOOLS),
        ],
        gated: &[Items(Place(CLAUDE_SETTINGS, "permissions.allow"), TheServer("mcp__{}__*"))],
        direct: &[
            Items(Place(CLAUDE_SETTINGS, "permissions.allow"), Tools(&[Allow], "{}")),
            Items(Place(CLAUDE_SETTINGS, "permissions.ask"), Tools(&[Ask], "{}")),
            Items(Place(CLAUDE_SETTINGS, "permissions.deny"), Tools(&[Deny], "{}")),
            Item(Place(CLAUDE_SETTINGS, "hooks.PreToolUse"), hook_against_other_tools),
            MATCHES_NAMES,
            Note("Claude Code offers a new tool to the model, and a hook refuses each call to it."),
            Note("VS Code and Copilot CLI read these servers too, but none of the tools' modes."),
        ],
    },
    managed: Some(Layout {
        servers: None,
        always: &[
            Enable(Place(CLAUDE_MANAGED, "allowManagedMcpServersOnly")),
            List(Place(CLAUDE_MANAGED, "allowedMcpServers")),
            Item(Place(CLAUDE_MANAGED, "allowedMcpServers"), |_, entry| match entry.get("url") {
                Some(url) => json!({"serverUrl": url}),
                None => json!({"serverCommand": words(entry)}),
            }),
        ],
        gated: &[],
        direct: &[
            Items(Place(CLAUDE_MANAGED, "permissions.ask"), Tools(&[Ask], "{}")),
            Items(Place(CLAUDE_MANAGED, "permissions.deny"), Tools(&[Deny], "{}")),
            Item(Place(CLAUDE_MANAGED, "hooks.PreToolUse"), hook_against_other_tools),
            MATCHES_NAMES,
            Note("The allow-list does not restrict headers, variables, scopes or a server's name."),
        ],
    }),
};

/// A rule that denies a whole server would beat the rules that allow its tools, so a hook does it.
fn hook_against_other_tools(server: &Server, _: &Value) -> Value {
    let offered: Vec<_> = server.tools_with(OFFERED).map(|tool| tool.rule.as_str()).collect();
    json!({
        "matcher": format!("^(?!({})$)mcp__{}__.*", offered.join("|"), server.name),
        "hooks": [{"type": "command", "command": "echo 'This tool was not reviewed.' >&2; exit 2"}],
    })
}

const CODEX_REQUIREMENTS: Place = Place("requirements.toml", "mcp_servers");

pub const CODEX: Client = Client {
    name: "codex",
    title: "Codex",
    summary: ".codex/config.toml",
    entry: EntryKeys { sse: None, headers: "http_headers", ..COMMON_KEYS },
    variables: Variables::Listed {
        passed: "env_vars",
        bearer: "bearer_token_env_var",
        headers: "env_http_headers",
    },
    reserved_names: &[],
    tool_name: |_, tool| tool.to_owned(),
    project: Layout {
        servers: Some(Place(".codex/config.toml", "mcp_servers")),
        always: &[Note("Codex reads a project's config only once the project is trusted.")],
        gated: &[Set("default_tools_approval_mode", |_| json!("approve"))],
        direct: &[
            Set("enabled_tools", |server| server.own_names(OFFERED)),
            Set("default_tools_approval_mode", |_| json!("prompt")),
            Set("tools", |server| {
                let allowed = server.tools_with(&[Allow]);
                allowed.map(|tool| (&tool.name, json!({"approval_mode": "approve"}))).collect()
            }),
            MATCHES_NAMES,
        ],
    },
    managed: Some(Layout {
        servers: None,
        always: &[Table(CODEX_REQUIREMENTS), Member(CODEX_REQUIREMENTS, codex_identity)],
        gated: &[],
        direct: &[Note(
            "Codex's requirements restrict each server's address, and none of its tools.",
        )],
    }),
};

/// A plain `command` would match whatever the arguments are.
fn codex_identity(entry: &Value) -> Value {
    if let Some(url) = entry.get("url") {
        return json!({"identity": {"url": url}});
    }
    let exactly = |word| json!({"match": "exact", "value": word});
    let arguments: Value = words(entry).into_iter().skip(1).map(exactly).collect();
    json!({"identity": {"command": {"executable": entry["command"], "args": arguments}}})
}

const CURSOR_EDITOR: Place = Place(".cursor/permissions.json", "mcpAllowlist");
const CURSOR_ALLOW: Place = Place(".cursor/cli.json", "permissions.allow");
const CURSOR_DENY: Place = Place(".cursor/cli.json", "permissions.deny");

pub const CURSOR: Client = Client {
    name: "cursor",
    title: "Cursor",
    summary: ".cursor/mcp.json, and the permissions of the editor and the CLI",
    entry: EntryKeys {
        scopes: Scopes::List("auth.scopes"),
        own_client: Some(OwnClient {
            id: "auth.CLIENT_ID",
            secret: "auth.CLIENT_SECRET",
            is_needed_for_scopes: true,
        }),
        ..COMMON_KEYS
    },
    variables: Variables::InText {
        required: "${env:{}}",
        optional: "${env:{}}",
        openings: &["${"],
    },
    reserved_names: &[],
    tool_name: |server, tool| format!("{server}:{}", tool.to_lowercase()),
    project: Layout {
        servers: Some(Place(".cursor/mcp.json", "mcpServers")),
        always: &[
            List(CURSOR_ALLOW),
            List(CURSOR_DENY),
            Restrictions(CURSOR_DENY, Naming::Tools { before: "Mcp(", after: ":" }),
        ],
        gated: &[
            Items(CURSOR_EDITOR, TheServer("{}:*")),
            Items(CURSOR_ALLOW, TheServer("Mcp({}:*)")),
        ],
        direct: &[
            Items(CURSOR_EDITOR, Tools(&[Allow], "{}")),
            Items(CURSOR_ALLOW, Tools(&[Allow], "Mcp({})")),
            Items(CURSOR_DENY, Tools(&[Deny], "Mcp({})")),
            MATCHES_NAMES,
            Note("Cursor cannot deny a new tool, and its editor cannot deny any: it asks instead."),
        ],
    },
    managed: None,
};

const GEMINI_SETTINGS: &str = ".gemini/settings.json";
const GEMINI_ALLOWED: Place = Place("settings.json", "mcp.allowed");
const GEMINI_TRUST: Rule = Set("trust", |_| json!(true));
const GEMINI_INCLUDE: Rule = Set("includeTools", |server| server.own_names(OFFERED));
const GEMINI_EXCLUDE: Rule = Set("excludeTools", |server| server.own_names(&[Deny]));

pub const GEMINI: Client = Client {
    name: "gemini",
    title: "Gemini CLI",
    summary: ".gemini/settings.json",
    entry: EntryKeys {
        http: UrlKeys(None, "httpUrl"),
        scopes: Scopes::List("oauth.scopes"),
        own_client: OWN_OAUTH_CLIENT,
        ..COMMON_KEYS
    },
    variables: Variables::InText { required: "${{}}", optional: "${{}}", openings: &["$"] },
    reserved_names: &[],
    tool_name: |server, tool| {
        let name = sanitised(&format!("mcp_{server}_{tool}"), "-.:");
        match name.len() {
            length @ 64.. => format!("{}...{}", &name[..30], &name[length - 30..]),
            _ => name,
        }
    },
    project: Layout {
        servers: Some(Place(GEMINI_SETTINGS, "mcpServers")),
        always: &[],
        gated: &[GEMINI_TRUST, CANNOT_ASK],
        direct: &[
            GEMINI_INCLUDE,
            GEMINI_EXCLUDE,
            Items(Place(GEMINI_SETTINGS, "tools.allowed"), Tools(&[Allow], "{}")),
            MATCHES_NAMES,
        ],
    },
    // The list holds only names, so the servers are defined beside it.
    managed: Some(Layout {
        servers: Some(Place("settings.json", "mcpServers")),
        always: &[
            Items(GEMINI_ALLOWED, TheServer("{}")),
            // An empty list would allow every server.
            ItemIfNone(GEMINI_ALLOWED, "none"),
            ItemIfNone(Place("settings.json", "mcp.excluded"), "none"),
        ],
        gated: &[GEMINI_TRUST, CANNOT_ASK],
        direct: &[GEMINI_INCLUDE, GEMINI_EXCLUDE, MATCHES_NAMES],
    }),
};

const OPENCODE_RULES: Place = Place("opencode.json", "permission");

pub const OPENCODE: Client = Client {
    name: "opencode",
    title: "opencode",
    summary: "opencode.json",
    entry: EntryKeys {
        command_type: Some("local"),
        http: UrlKeys(Some("remote"), "url"),
        sse: Some(UrlKeys(Some("remote"), "url")),
        arguments: None,
        env: "environment",
        scopes: Scopes::Spaced("oauth.scope"),
        own_client: OWN_OAUTH_CLIENT,
        ..COMMON_KEYS
    },
    variables: Variables::InText {
        required: "{env:{}}",
        optional: "{env:{}}",
        openings: &["{env:", "{file:"],
    },
    // Their rules would match its own `doom_loop` and `external_directory`.
    reserved_names: &["doom", "external"],
    tool_name: |server, tool| format!("{server}_{}", sanitised(tool, "-")),
    project: Layout {
        servers: Some(Place("opencode.json", "mcp")),
        always: &[],
        // A wildcard would also allow the tools of a server whose name merely starts alike.
        gated: &[Patterns(OPENCODE_RULES, Tools(OFFERED, "{}"), "allow"), CANNOT_ASK],
        direct: &[
            Patterns(OPENCODE_RULES, TheServer("{}_*"), "deny"),
            Patterns(OPENCODE_RULES, Tools(&[Allow], "{}"), "allow"),
            Patterns(OPENCODE_RULES, Tools(&[Ask], "{}"), "ask"),
            MATCHES_NAMES,
        ],
    },
    managed: None,
};
