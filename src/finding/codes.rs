//! Every finding code, with the text that `explain` and `docs/rules.md` show.

use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Level;

/// What a code means.
pub struct Rule {
    pub family: &'static str,
    pub level: Level,
    pub what: &'static str,
    pub why: &'static str,
    pub fix: &'static str,
}

macro_rules! codes {
    ($($family:literal { $($code:ident $name:literal $level:ident $what:literal $why:literal $fix:literal;)* })*) => {
        /// The stable name of a kind of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        pub enum Code { $($(#[serde(rename = $name)] $code,)*)* }

        impl Code {
            pub const ALL: &[Code] = &[$($(Code::$code,)*)*];

            pub fn name(self) -> &'static str {
                match self { $($(Code::$code => $name,)*)* }
            }

            pub fn rule(self) -> &'static Rule {
                match self { $($(Code::$code => &Rule {
                    family: $family, level: Level::$level, what: $what, why: $why, fix: $fix,
                },)*)* }
            }
        }
    };
}

impl Code {
    /// Whether the finding means that a file could not be read, so that nothing in it was checked.
    pub fn stops_loading(self) -> bool {
        use Code::*;
        matches!(self, FileUnreadable | FileInvalid | SlugInvalid | TemplateInvalid)
    }

    /// Whether a review is what ends the finding.
    pub fn awaits_review(self) -> bool {
        use Code::*;
        matches!(
            self,
            ReviewMissing | ReviewStale | ScopesDiffer | SafetyUnreviewed | ToolUnreviewed
        )
    }

    /// Whether the finding can be neither exempted nor lowered.
    pub fn is_binding(self) -> bool {
        use Code::*;
        // Edited output reaches consumers unreviewed, and only a flag may allow a private host.
        self.stops_loading()
            || self.awaits_review()
            || matches!(self, GeneratedStale | ExportStale | UrlUnsafe)
            || matches!(self, ServerUnknown | ServerDiffers | ConfigUnreadable)
    }

    /// An outage is no state of the catalog.
    pub fn is_exemptable(self) -> bool {
        !self.is_binding()
            && !self.is_about_the_run()
            && !matches!(self, Code::ExemptionUnused | Code::ServerUngated)
    }

    /// Whether the finding says what this run could not see, and so nothing about a file.
    pub fn is_about_the_run(self) -> bool {
        use Code::*;
        matches!(self, ServerUnreachable | EndpointGone | ServerUnseen)
            || matches!(self, CredentialRefused | ToolsUnwatched | VariableUnmatched)
            || matches!(self, PackageChanged | PackageOutdated | CommandFailed)
    }

    /// Whether the finding often follows from another, which is then the one to read.
    pub fn is_consequence(self) -> bool {
        matches!(self, Code::GeneratedStale | Code::ExportStale)
    }
}

impl Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Code {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = || Code::ALL.iter().copied();
        known().find(|code| code.name() == name).ok_or_else(|| {
            match crate::text::closest(name, known().map(Code::name)) {
                Some(likely) => format!("no such code; did you mean `{likely}`?"),
                None => "no such code; `catalog explain` lists them".to_owned(),
            }
        })
    }
}

codes! {
    "Files" {
        FileUnreadable "file-unreadable" Error
            "A file cannot be read: it is a symbolic link, too large, not UTF-8 or not permitted."
            "Nothing in it can be checked, so its provider is not published."
            "replace it with an ordinary UTF-8 file";
        FileInvalid "file-invalid" Error
            "A file has a syntax error, an unknown key, a value of the wrong kind or a newer format."
            "A misspelt key would otherwise be dropped in silence, and its provider published without it."
            "correct the file";
        SlugInvalid "slug-invalid" Error
            "A provider file, ledger folder or brand folder is not named with a slug."
            "Slugs become file names, URLs and identifiers."
            "rename it with lowercase letters, digits and single dashes";
        TemplateInvalid "template-invalid" Error
            "A template in `templates/` does not parse, fails, or does not finish."
            "The pages that it renders cannot be generated or checked."
            "correct the template, or delete it to use the built-in one";
        FileStray "file-stray" Warning
            "A file in `providers/` or `ledger/` is not one that the catalog reads, or describes a method that is gone."
            "Someone may believe that it has an effect."
            "rename the file or delete it";
        SecretCommitted "secret-committed" Error
            "A catalog file holds what looks like a credential."
            "Catalog files are shared, and most of their text is published."
            "revoke the credential, then remove it from the file and its history";
        GeneratedStale "generated-stale" Error
            "A generated file is missing, edited or left over."
            "Other programs read `generated/`, so it must agree with the providers and the ledger."
            "catalog generate";
        ExportStale "export-stale" Error
            "An exported file is missing, edited or left over."
            "The target uses the exported files, so they must say what was reviewed."
            "catalog export";
        NameReserved "name-reserved" Error
            "A slug, a method's key or an artwork file has a name that Windows keeps for a device, such as `aux`."
            "Git cannot check the repository out on Windows."
            "choose another name";
        ExemptionUnused "exemption-unused" Warning
            "An exemption matches no finding."
            "It would silently accept the same defect if that came back."
            "catalog exempt --prune";
    }
    "Reviews" {
        ReviewMissing "review-missing" Error
            "A tool method has no permission review."
            "Unreviewed access is never published."
            "run `catalog review SLUG`";
        ReviewStale "review-stale" Error
            "Something that a review covers has changed, or the review was edited by hand."
            "A review vouches for exact values; it does not carry over to others."
            "undo the change, or run `catalog review SLUG`";
        ScopesDiffer "scopes-differ" Error
            "The provider requests other scopes than were reviewed."
            "The scopes decide what a token can do."
            "restore the scopes, or run `catalog review SLUG`";
        SafetyUnreviewed "safety-unreviewed" Error
            "A field's help or a warning has changed since the review, or text that users read links to a new host."
            "That text is all that keeps a user from pasting too broad a key, or pasting it in the wrong place."
            "undo the change, or run `catalog review SLUG`";
        SafetyUnrecorded "safety-unrecorded" Note
            "A review was recorded before reviews covered safety text."
            "Until that text is accepted once, a change to it goes unnoticed."
            "catalog review --baseline";
        ReviewOrphaned "review-orphaned" Error
            "A review names a method, or a provider, that does not exist."
            "Usually a key or slug was renamed, which breaks the connections that use it."
            "restore the method, or delete the review";
        ReviewIncomplete "review-incomplete" Error
            "A review's statement lacks its actions, evidence or reason, or its `policy` does not fit the method's sign-in."
            "Nobody could tell later what was approved, or on what grounds."
            "run `catalog review SLUG` with the missing value";
        BaselinePending "baseline-pending" Warning
            "A server was first observed after its review, and nobody has accepted the observation."
            "`login` and the gate send credentials only to an issuer that a review covers."
            "catalog review --baseline";
        EvidenceGeneric "evidence-generic" Warning
            "A review cites only the protocol specification."
            "The specification says nothing about what this provider permits."
            "run `catalog review SLUG --evidence URL` with the vendor's own documentation";
        EvidenceForeign "evidence-foreign" Warning
            "No evidence link is on a domain that the provider's endpoints or documentation use."
            "Third-party pages go out of date, and promise nothing."
            "run `catalog review SLUG --evidence URL` with the vendor's own documentation";
        AccessUnderstated "access-understated" Warning
            "The tier or the capability understates what can run. A tool that writes is not read-only, and one that is destructive or marked `billable`, `money`, `outbound` or `executes` needs the tier S4."
            "Administrators choose providers by these labels."
            "raise the tier or the capability, or deny the tools that write";
        ProofFailed "proof-failed" Error
            "A step of the live proof failed."
            "The method did not do what its review says when it was tried with a real account."
            "fix the cause, run the step again, and record it with `catalog review SLUG --proof STEP=NOTE`";
        ScopeLacking "scope-lacking" Warning
            "A tool that can run needs a scope that is not requested."
            "Agents are offered a tool whose calls the server will refuse."
            "request the scope, deny the tools, or say in `scope_includes` which scope includes it";
        ScopeUnneeded "scope-unneeded" Warning
            "A requested scope is needed by none of the tools that can run."
            "A stolen token can do whatever its scopes allow, whichever tools are denied."
            "remove the scope, then run `catalog review SLUG`";
        ReviewExpired "review-expired" Warning
            "A review is older than `max_review_age_days` (only with `--online`)."
            "Providers change what their scopes and keys permit without renaming them."
            "read the evidence again, then run `catalog review SLUG --renew`";
        EvidenceDead "evidence-dead" Warning
            "An evidence link no longer answers (only with `--links`)."
            "The review can no longer be verified."
            "run `catalog review SLUG --evidence URL` with the page's new address";
    }
    "Tools" {
        ToolUnreviewed "tool-unreviewed" Error
            "An observed tool, or the server's instructions, is new or differs from what was reviewed."
            "A server can change what a tool does, or tells the model, at any time."
            "run `catalog review SLUG`";
        ToolPolicyInvalid "tool-policy-invalid" Error
            "A reviewed tool has a mode or condition that its class forbids, or a condition that can never match."
            "The gate refuses to start on a policy that it cannot follow."
            "run `catalog review SLUG` with `--tool` or `--run-when`";
        ToolHintConflict "tool-hint-conflict" Warning
            "A tool claims to be read-only, while its name shows that it changes something."
            "Clients that trust the hint run it without asking."
            "tell the vendor; the catalog already disregards the hint";
        ToolMalformed "tool-malformed" Warning
            "A tool shares its name with another, has a definition that clients reject, or runs only as a task."
            "It could not work, or would make clients drop the whole list, so the gate does not offer it."
            "tell the vendor, and deny the tool";
        ToolViewDropped "tool-view-dropped" Note
            "A tool has a view: a web page that some clients show in place of its text (MCP Apps)."
            "No review covers that page, so the gate offers the tool without it."
            "nothing, unless the tool is of no use without its view; then deny the tool";
        ToolGone "tool-gone" Note
            "A reviewed tool was not in the last list."
            "It may have been removed, or the key that listed the tools may be narrower."
            "run `catalog review SLUG --prune` if it is gone for good";
    }
    "Definitions" {
        DefinitionInvalid "definition-invalid" Error
            "The generated definition does not satisfy the AppDefinition JSON Schema."
            "Paperclip would refuse it."
            "correct the value";
        MethodInvalid "method-invalid" Error
            "A method's settings contradict each other, another method has the same `key`, or it lacks an endpoint."
            "The target would refuse it, or could not connect."
            "correct the method";
        PackageUnpinned "package-unpinned" Error
            "A command names a package without an exact version, or an image without a digest."
            "The gate would run whatever is published next, under the old review."
            "run `catalog upgrade SLUG --allow-command`, or exempt it with a reason";
        PackageUnverified "package-unverified" Warning
            "A command names an exact version, but its hash, the date of its dependencies or its package registry is left open."
            "The code that runs could change without a review."
            "run `catalog upgrade SLUG --to VERSION`";
        TargetUnavailable "target-unavailable" Warning
            "A method needs something that a target's format cannot express, such as a second API key."
            "The target would connect without it, so the export marks the provider as unavailable. The gate still serves it."
            "remove the target from `catalog.toml` if you do not use it, or exempt this finding";
        FieldInvalid "field-invalid" Error
            "A form field lacks what its kind needs, is declared twice, or has a pattern that does not compile."
            "Users could not complete the form."
            "correct the field";
        CredentialInvalid "credential-invalid" Error
            "An API key has no field or no placement, or a secret would be stored or shown as plain configuration."
            "The key could not be sent, or would leak."
            "declare the key in `credential_fields` and `key_placement`, with no default";
        ScopeInvalid "scope-invalid" Error
            "A scope is blank, repeated or holds a space, or a method without OAuth requests scopes."
            "What is sent to the issuer would differ from the list that was reviewed."
            "list each scope once, as its own item";
        UrlUnsafe "url-unsafe" Error
            "A URL, or a link in text that users read, is not public HTTPS, or carries a user name or password."
            "Credentials would travel in the clear, or reach a private network."
            "use the provider's public https:// address";
        FeatureUnknown "feature-unknown" Error
            "A feature key is not among the `features` in catalog.toml."
            "Nobody could turn the provider on."
            "correct the key, or add it to `features`";
        PassedThrough "passed-through" Warning
            "A `pass_through` table holds keys or values of Paperclip's that this program does not know."
            "They are exported as they are, and no rule checks them."
            "nothing is needed; a newer `catalog` may know them";
        FieldUnbounded "field-unbounded" Warning
            "A field has a validation pattern and no length limit."
            "A long value can make a pattern very slow."
            "add `max_length` to the validation";
        EndpointsPinned "endpoints-pinned" Warning
            "OAuth endpoints are pinned, and no metadata or observation confirms them."
            "Pins bypass discovery, so they go stale unnoticed."
            "remove the pins, or run `catalog refresh SLUG` to compare them with the live ones";
        DiscoveryUnevidenced "discovery-unevidenced" Warning
            "The pinned discovery URL is on a host that the review's evidence never cites."
            "Sign-in may go to another issuer than the one that was reviewed."
            "pin the metadata URL that the evidence cites, or remove the pin";
    }
    "URL patterns" {
        PatternInvalid "pattern-invalid" Error
            "A URL pattern is malformed, or its host is open enough to match anyone's server."
            "A stranger's server would be shown as this provider."
            "write it as https://HOST/PATH, with `*` only in the path or as the host's first label";
        EndpointUnmatched "endpoint-unmatched" Error
            "A method's fixed server URL matches none of its provider's URL patterns."
            "Users who paste that URL are told that it is an unverified server."
            "add a pattern that covers the URL";
        PatternCollision "pattern-collision" Error
            "Two providers' patterns match the same URL."
            "Which provider the URL belongs to would depend on their order."
            "narrow one of the patterns";
        PatternWildcardHost "pattern-wildcard-host" Warning
            "A pattern has a wildcard in its host, and Paperclip's matcher lets that wildcard match slashes too."
            "In Paperclip, any host can then pose as the provider by repeating the domain in its path."
            "list the exact hosts, or match parsed URLs as `catalog lookup` does";
    }
    "Research" {
        TierDiffers "tier-differs" Error
            "The research tier is not the highest of the provider's method tiers."
            "One of the two misstates the risk."
            "correct `risk_tier` in the research row or in the method";
        ResearchDiffers "research-differs" Error
            "The research row names an endpoint or auth mode that no method has."
            "What is offered is not what was researched."
            "correct the research row or the provider";
        ResearchIncomplete "research-incomplete" Error
            "A research row lacks its prerequisite, or is self-serve and has no provider."
            "It promises something that users cannot set up."
            "complete the row, or set `status = \"blocked\"`";
        BlockedButOffered "blocked-but-offered" Error
            "Research says that the vendor is blocked, and the provider is still available."
            "Users would start a connection that cannot succeed."
            "add `availability = { available = false, reason = \"…\" }` to the provider";
        DocsDiffer "docs-differ" Note
            "The research row and the provider link to different documentation."
            "One of the two links is usually out of date."
            "use the same `docs_url` in both";
    }
    "Store text" {
        CopyPromisesApproval "copy-promises-approval" Warning
            "The store text says that actions need approval, but no review requires that for every tool that writes."
            "Paperclip starts every action allowed, so users would trust a safeguard that is not there."
            "tell users to turn approval on, instead of saying that it is";
        CopyReviewerNote "copy-reviewer-note" Warning
            "A field's help reads like a reviewer's note."
            "Users see it on the form where they paste their key."
            "say which key to create and what it permits";
        AdviceHidden "advice-hidden" Warning
            "Safety advice is given only in the `warnings` of a method that takes an API key."
            "Paperclip's key form shows field help and never warnings."
            "repeat the advice in the credential field's `help`";
        KeyHelpMissing "key-help-missing" Warning
            "A key field does not say which permissions the key needs."
            "Users then create the broadest key."
            "add `help` to the credential field";
        CopyStock "copy-stock" Note
            "The description is a stock sentence."
            "It does not tell users what their agents could do."
            "describe the outcome in plain words";
        KeyLinkGeneric "key-link-generic" Note
            "The link for getting a key only repeats the documentation link."
            "Users have to search for the page that issues keys."
            "point `console_links.keys` at that page";
        LabelMissing "label-missing" Note
            "One of a provider's several methods has no label."
            "Users cannot tell the methods apart."
            "add a `label` to the method";
    }
    "Artwork" {
        LogoMissing "logo-missing" Error
            "Declared artwork is absent."
            "The store would show a broken image."
            "run `catalog brand add SLUG FILE`";
        LogoInvalid "logo-invalid" Error
            "Artwork is broken, blank, too small or too wide, or holds active or external content."
            "The store serves it from its own origin, to every user."
            "use the vendor's plain SVG, or a PNG of at least 128 pixels a side";
        LogoModified "logo-modified" Error
            "Artwork does not have its recorded SHA-256."
            "It is no longer the file that came from its recorded source."
            "restore the file, or run `catalog brand add SLUG FILE --source URL`";
        BrandCollision "brand-collision" Error
            "Two brands share a name or alias, or use one file name for different artwork."
            "Lookups by name, and the exported artwork folder, would have room for only one of them."
            "rename one of them";
        LogoInvisible "logo-invisible" Warning
            "Artwork cannot be seen on the background that it is meant for."
            "Users of that theme see an empty tile."
            "add a variant for that theme with `catalog brand add`";
        LogoDiffers "logo-differs" Warning
            "The provider's `branding` names other artwork than its brand folder."
            "The definition and the brand manifest would show different logos."
            "remove the logo from `branding`, so that the brand folder decides";
        LogoUnused "logo-unused" Note
            "A file or brand folder is used by no provider."
            "It is shipped and never shown."
            "delete it";
        LogoPlaceholder "logo-placeholder" Note
            "The logo is a drawn monogram."
            "Users recognise providers by their own marks."
            "run `catalog brand add SLUG FILE --source URL`";
        LogoUnsourced "logo-unsourced" Note
            "Artwork has no recorded source."
            "Nobody can confirm that it is the vendor's own."
            "run `catalog brand add SLUG FILE --source URL`";
    }
    "Drift" {
        AuthDiffers "auth-differs" Error
            "The server was observed to need another kind of sign-in than the method offers."
            "Connecting would fail."
            "correct the method's `auth`, or pin its OAuth endpoints";
        EndpointRedirects "endpoint-redirects" Error
            "The server URL redirects."
            "Requests with credentials follow no redirect."
            "set `server_url` to the final address";
        PinDiffers "pin-differs" Error
            "A pinned OAuth endpoint or discovery URL is not the one that the server publishes."
            "Sign-in would go to an outdated or wrong place."
            "remove the pin, or set it to the published value";
        RegistrationGone "registration-gone" Error
            "The issuer does not offer the client registration that the method relies on."
            "New connections could not start."
            "remove `dcr` from `ownership_modes`, so that users bring their own client";
        ScopeWithdrawn "scope-withdrawn" Error
            "A requested scope was advertised when it was reviewed, and no longer is."
            "Issuers refuse the whole request when one scope is unknown."
            "remove or replace the scope, then run `catalog review SLUG`";
        ScopeUnadvertised "scope-unadvertised" Warning
            "The server names its scopes, and a requested one is not among them."
            "It may be misspelt, retired, or taken from the issuer's general list, which holds more than agents need."
            "confirm the scope in the vendor's documentation, or remove it";
        ObservationOutdated "observation-outdated" Warning
            "The observation or the tool list comes from another URL or command than the method has now."
            "Nothing is known about the new endpoint."
            "run `catalog refresh SLUG`";
        CommandFailed "command-failed" Error
            "A local server's command cannot be started, ends before it answers, or never answers."
            "The gate could not serve it either, and waiting will not help."
            "fix what the command reports";
        PackageChanged "package-changed" Error
            "A pinned version no longer has the recorded hash, or was withdrawn."
            "A machine that installs it now gets code that nobody reviewed, or none."
            "find out why from its publisher, then run `catalog upgrade SLUG --to VERSION --allow-command`";
        PackageOutdated "package-outdated" Note
            "A newer version of a pinned package exists."
            "It does not run until it is pinned and reviewed."
            "run `catalog upgrade SLUG --allow-command`";
        ServerUnreachable "server-unreachable" Warning
            "A server gave no usable answer: an outage, a page that turns bots away, a web page, a rate limit or an overlong reply."
            "Nothing was learned, so nothing is recorded. The command exits 3, or 2 if its own settings kept it from asking."
            "try again; if the server always turns probes away, set `unprobeable = \"REASON\"` on the method";
        EndpointGone "endpoint-gone" Error
            "The endpoint answers 404 or 410, or its host name no longer exists."
            "Unlike an outage, this is unlikely to end by itself."
            "move `server_url` to the new address, or mark the provider as unavailable";
        CredentialRefused "credential-refused" Error
            "A credential that this run was given is empty, or was refused."
            "The tools behind it are no longer watched."
            "replace the credential (with `catalog login`, if that stored it), or correct the secret's name";
        ServerUnseen "server-unseen" Error
            "An outage has lasted longer than `max_unseen_days`."
            "A server that is never seen can change unnoticed."
            "find out what became of the server; if it turns probes away, set `unprobeable = \"REASON\"` on the method";
        ToolsUnwatched "tools-unwatched" Warning
            "Reviewed tools could not be listed, or a reviewed server could not be asked at all, because the run lacks a credential, a field or `--allow-command`. With `--scheduled` this is an error."
            "The tools can change unnoticed."
            "give the run what it lacks, or set `unwatched = \"REASON\"` on the method";
        VariableUnmatched "variable-unmatched" Warning
            "A variable is named like a method's own, such as `CATALOG_TOKEN_…`, and matches no method."
            "Its value is not used."
            "correct its name, or remove it";
        ScopeAdvertised "scope-advertised" Note
            "The server advertises scopes that it did not at the last review."
            "They are not requested, but may mean new abilities."
            "nothing is needed; the next `catalog review SLUG` records them";
        OauthOffered "oauth-offered" Note
            "A provider that is offered only with a key also has OAuth."
            "Browser sign-in spares users a long-lived key."
            "run `catalog ingest URL --slug SLUG --add-method mcp-oauth`";
    }
    "Clients" {
        ServerUnknown "server-unknown" Error
            "`scan` found a server in a client's config that is not in the catalog."
            "Agents can use tools that nobody has reviewed."
            "remove the entry, or draft it with `catalog ingest FILE --server NAME`";
        ServerDiffers "server-differs" Error
            "`scan` found a known provider with another version, endpoint or arguments, or one that is unavailable or awaits review."
            "The review does not cover what runs."
            "remove the entry, and run `catalog export CLIENT DIR`";
        ConfigUnreadable "config-unreadable" Error
            "`scan` could not read a client's config. For a folder that it could not search, this is a warning."
            "The servers in it were not compared with the catalog."
            "correct the file, or its permissions";
        ServerUngated "server-ungated" Note
            "`scan` found a reviewed server that a client reaches without the gate."
            "No client notices that a tool's definition has changed."
            "remove the entry, and run `catalog export CLIENT DIR`";
    }
    "Discovery" {
        OauthUndiscoverable "oauth-undiscoverable" Warning
            "Credentials are required, and the published metadata does not lead to a usable issuer."
            "No client can start a browser sign-in, so only a key is left."
            "confirm in the vendor's documentation that it issues API keys";
        ResourceMismatch "resource-mismatch" Warning
            "The resource metadata describes another server than the one that was called."
            "Following it could send this server a token meant for another, so it is discarded."
            "the vendor should set `resource` to the MCP endpoint's URL";
        IssuerMismatch "issuer-mismatch" Warning
            "The issuer's metadata names another issuer than the one that it was fetched for."
            "That is how a mix-up attack looks, so it is discarded."
            "the vendor should list the exact `issuer` in `authorization_servers`";
        PkceMissing "pkce-missing" Warning
            "The issuer does not advertise PKCE with S256."
            "MCP clients must refuse to sign in."
            "the vendor should list S256; if it works all the same, as at Entra and Cognito, use `auth = 'oauth'`, pin both `authorization_endpoint` and `token_endpoint`, and review them";
        HostRefused "host-refused" Warning
            "A published URL is not public HTTPS, and was not followed."
            "A server could otherwise aim requests at a private network."
            "if the host is meant to be private, pass `--allow-host HOST`";
        ChallengeStatus "challenge-status" Warning
            "A missing credential is answered with another status than 401."
            "Clients start a sign-in only on 401."
            "the vendor should answer 401 with a `WWW-Authenticate` header";
        ChallengeMalformed "challenge-malformed" Warning
            "The `WWW-Authenticate` header is renamed or repeated, or its URL is unquoted, relative or dead."
            "Strict clients do not find the metadata."
            "the vendor should send `WWW-Authenticate: Bearer resource_metadata=\"URL\"`";
        MetadataMalformed "metadata-malformed" Warning
            "A metadata document has a null, a value of the wrong type, a stray final slash, or a `resource` that is only part of the URL."
            "Strict clients reject the whole document."
            "the vendor should correct the value";
        MetadataLegacy "metadata-legacy" Warning
            "There is no resource metadata; the issuer was found by the 2025-03-26 fallback."
            "Later revisions of MCP dropped that fallback."
            "the vendor should publish RFC 9728 resource metadata";
        ToolsIncomplete "tools-incomplete" Warning
            "The tool list could not be read to its end."
            "Part of a list is never recorded, since the missing tools would look removed."
            "try again, or supply a saved list with `--tools FILE`";
        TransportDeprecated "transport-deprecated" Warning
            "The server speaks only the HTTP+SSE transport of 2024-11-05."
            "Clients are dropping it."
            "look in the vendor's documentation for a Streamable HTTP endpoint";
        UrlPinned "url-pinned" Note
            "The URL that was probed redirects."
            "Requests with credentials follow no redirect, so the final address is the one to use."
            "use the final address";
    }
}
