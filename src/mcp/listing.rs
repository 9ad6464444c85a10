//! Reads a paged tool list to its end, or says that it could not.
//!
//! Parsed JSON can take a hundred times the size of its text, and many servers are listed at
//! once. So pages stay text until the list is known to be whole and within its limits.

use std::collections::HashSet;

use tokio::time::Instant;

use super::message::METHOD_NOT_FOUND;
use super::{Era, Failure, MAX_MESSAGE_BYTES, Session};
use crate::json::{self, Node, Object, Raw};
use crate::text;
use crate::tools::MAX_TOOLS;

const MAX_PAGES: usize = 500;
/// The most memory that one list, and one tool in it, may take once parsed.
const MAX_WEIGHT: usize = 128 << 20;
const MAX_TOOL_WEIGHT: usize = 16 << 20;
/// A heavier list keeps its share of the budget until the command ends, since its reader keeps it.
const ORDINARY_WEIGHT: usize = 6 << 20;
/// How many names are kept of a list that broke off.
const MAX_NAMES: usize = 1_000;

/// Part of a list. It can be shown, but never recorded: the rest would pass for removed.
pub struct Incomplete {
    /// The names of the first tools.
    pub seen: Vec<String>,
    pub failure: Failure,
}

#[derive(Default)]
struct Pages {
    tools: Vec<Raw>,
    bytes: usize,
    weight: usize,
}

impl Session {
    pub async fn list_tools(&self) -> Result<Vec<Node>, Incomplete> {
        let mut pages = Pages::default();
        let listed = match self.read_pages(&mut pages).await {
            Err(failure) if self.offers.tools || failure.rpc_code() != Some(METHOD_NOT_FOUND) => {
                Err(failure)
            }
            _ => self.parse(&pages),
        };
        listed.map_err(|failure| {
            let names = pages.tools.iter().filter_map(|tool| Object::of(tool)?.read("name"));
            let seen = names.take(MAX_NAMES).map(|name: String| text::shorten(&name, 200).into());
            Incomplete { seen: seen.collect(), failure }
        })
    }

    fn parse(&self, pages: &Pages) -> Result<Vec<Node>, Failure> {
        let mut claim = self.budget.claim();
        if pages.weight > ORDINARY_WEIGHT {
            claim.resize(pages.weight)?;
        }
        let tools = pages.tools.iter().map(|tool| serde_json::from_str(tool.get()));
        let tools = (tools.collect::<Result<_, _>>())
            .map_err(|error| Failure::Broken(format!("a tool is not usable JSON: {error}")))?;
        claim.keep();
        Ok(tools)
    }

    async fn read_pages(&self, pages: &mut Pages) -> Result<(), Failure> {
        let broken = |why: String| Err(Failure::Broken(why));
        let (started, time_limit) = (Instant::now(), 2 * self.timeout);
        let (mut cursor, mut cursors, mut claim) =
            (None::<Raw>, HashSet::new(), self.budget.claim());
        for _ in 0..MAX_PAGES {
            // Before 2026-07-28, servers also used an empty cursor to mean "no more".
            let maybe_over = cursor.as_ref().is_some_and(|cursor| cursor.get() == r#""""#)
                && self.era != Some(Era::Stateless);
            let mut params = Object::default();
            cursor.take().into_iter().for_each(|cursor| params.set("cursor", cursor));
            let page = match self.request("tools/list", params).await {
                Err(failure) if maybe_over && failure.rpc_code().is_some() => return Ok(()),
                page => page?,
            };
            pages.count(page.get())?;
            claim.resize(pages.bytes)?;

            let page = Object::of(&page).unwrap_or_default();
            let Some(tools) = page.read::<Vec<Raw>>("tools") else {
                return broken("its answer to `tools/list` has no list of `tools`".to_owned());
            };
            if maybe_over && pages.have_all(&tools) {
                return Ok(());
            }
            cursor = page.get("nextCursor").map(ToOwned::to_owned);
            if cursor
                .as_ref()
                .is_some_and(|cursor| !cursors.insert(json::sha256(cursor.get().as_bytes())))
            {
                return broken("it repeats a cursor, so its list never ends".to_owned());
            }
            pages.add(tools)?;
            if cursor.is_none() {
                return Ok(());
            }
            if started.elapsed() > time_limit {
                return broken(format!("its list takes more than {} s", time_limit.as_secs()));
            }
        }
        broken(format!("its list has more than {MAX_PAGES} pages"))
    }
}

impl Pages {
    fn count(&mut self, page: &str) -> Result<(), Failure> {
        self.bytes += page.len();
        self.weight += json::weight(page);
        let excess = if self.bytes > MAX_MESSAGE_BYTES {
            format!("its list is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)
        } else if self.weight > MAX_WEIGHT {
            too_heavy("its list", MAX_WEIGHT)
        } else {
            return Ok(());
        };
        Err(Failure::Broken(excess))
    }

    fn have_all(&self, tools: &[Raw]) -> bool {
        let known: HashSet<_> = self.tools.iter().map(|tool| tool.get()).collect();
        tools.iter().all(|tool| known.contains(tool.get()))
    }

    fn add(&mut self, tools: Vec<Raw>) -> Result<(), Failure> {
        let is_heavy = |tool: &Raw| json::weight(tool.get()) > MAX_TOOL_WEIGHT;
        let excess = if self.tools.len() + tools.len() > MAX_TOOLS {
            format!("it lists more than {MAX_TOOLS} tools")
        } else if self.weight > MAX_TOOL_WEIGHT && tools.iter().any(is_heavy) {
            too_heavy("one of its tools", MAX_TOOL_WEIGHT)
        } else {
            self.tools.extend(tools);
            return Ok(());
        };
        Err(Failure::Broken(excess))
    }
}

fn too_heavy(what: &str, limit: usize) -> String {
    format!(
        "{what} is too large: it would take more than the limit of {} MiB in memory",
        limit >> 20
    )
}
