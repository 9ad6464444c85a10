// Filters and pages a list that is already in the document. It writes no markup.
{
  const PAGE_SIZE = 60;
  /** The filters that match part of a name. The others match a whole word. */
  const PARTIAL = ["scope", "tool"];

  /**
   * @template {Element} T
   * @param {string} selector
   * @param {new () => T} type
   */
  const element = (selector, type) => {
    const found = document.querySelector(selector);
    if (found instanceof type) return found;
    throw new Error(`the page lacks ${selector}`);
  };

  const form = element("#filters", HTMLFormElement);
  const search = element("[name=q]", HTMLInputElement);
  const list = element("#results", HTMLElement);
  const count = element("#count", HTMLElement);
  const nothing = element("#nothing", HTMLElement);
  const ignored = element("#ignored", HTMLElement);
  const unknown = element("#unknown", HTMLElement);
  const clear = element("#clear", HTMLButtonElement);
  const more = element("#more", HTMLButtonElement);
  const controls = [...form.querySelectorAll("input"), ...form.querySelectorAll("select")];

  /** Without case and accents. @param {string | null | undefined} text */
  const folded = (text) => (text ?? "").normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

  /** @param {string} text */
  const words = (text) => text.split(/\s+/).filter(Boolean);

  const items = [...list.children].map((node) => {
    const facet = (/** @type {string} */ name) => node.getAttribute(`data-${name}`) ?? "";
    const text = [node.textContent, ...["keywords", ...PARTIAL].map(facet)].join(" ");
    return { node, facet, name: folded(node.querySelector("h2")?.textContent), text: folded(text) };
  });

  /** @typedef {(typeof items)[number]} Item */

  /** The scopes or tools of `item` that hold `part`. @type {(item: Item, name: string, part: string) => string[]} */
  const hits = (item, name, part) =>
    words(item.facet(name)).filter((word) => word.toLowerCase().includes(part));

  /** @type {(control: { name: string, value: string }) => (item: Item) => boolean} */
  const test = ({ name, value }) => {
    if (name === "q") {
      const wanted = words(folded(value));
      return (item) => wanted.every((word) => item.text.includes(word));
    }
    const part = value.trim().toLowerCase();
    return PARTIAL.includes(name)
      ? (item) => item.facet(name).toLowerCase().includes(part)
      : (item) => words(item.facet(name)).includes(value);
  };

  const active = () => controls.filter((control) => control.value.trim());

  let matches = items;

  /** Says on the item which of its scopes and tools the filters found. @param {Item} item */
  const annotated = (item) => {
    item.node.querySelector(".hits")?.remove();
    const found = active()
      .filter(({ name }) => PARTIAL.includes(name))
      .flatMap(({ name, value }) => hits(item, name, value.trim().toLowerCase()));
    if (found.length > 0) {
      const note = document.createElement("p");
      note.className = "hits";
      note.textContent = found.slice(0, 3).join(", ");
      if (found.length > 3) note.append(` and ${found.length - 3} more`);
      item.node.append(note);
    }
    return item.node;
  };

  const showMore = (size = PAGE_SIZE) => {
    const shown = list.childElementCount;
    const page = matches.slice(shown, shown + size).map(annotated);
    list.append(...page);
    more.hidden = list.childElementCount === matches.length;
    return page;
  };

  /** Says how many providers a scope or tool filter can neither find nor rule out. */
  const ownUp = () => {
    const filters = active().map((control) => ({ name: control.name, passes: test(control) }));
    const found = new Set(matches);
    const mayMatch = (/** @type {Item} */ item) =>
      !found.has(item) &&
      filters.every(({ name, passes }) => passes(item) || item.facet("unknown").includes(name));
    const asked = filters.map(({ name }) => name).filter((name) => PARTIAL.includes(name));
    const unsure = asked.length > 0 ? items.filter(mayMatch).length : 0;
    const whose =
      unsure === 1 ? "1 more provider" : `${unsure.toLocaleString("en")} more providers`;
    const what = asked.map((name) => `${name}s`).join(" or ");
    unknown.textContent = `${whose} may match: the catalog does not know all of their ${what}.`;
    unknown.hidden = unsure === 0;
  };

  const filter = (size = PAGE_SIZE) => {
    const tests = active().map(test);
    const query = folded(search.value.trim());
    const rank = (/** @type {Item} */ { name }) =>
      Number(name.startsWith(query)) + Number(name.includes(query));
    matches = items.filter((item) => tests.every((passes) => passes(item)));
    if (query) matches.sort((a, b) => rank(b) - rank(a));

    list.replaceChildren();
    showMore(size);
    ownUp();
    const total = `${items.length.toLocaleString("en")} provider${items.length === 1 ? "" : "s"}`;
    count.textContent = tests.length ? `${matches.length.toLocaleString("en")} of ${total}` : total;
    nothing.hidden = matches.length > 0;
    clear.hidden = tests.length === 0;
  };

  /**
   * The filters live in the address, so that a view can be shared and survives going back.
   * @param {"pushState" | "replaceState"} how
   */
  const remember = (how) => {
    const state = new URLSearchParams(active().map(({ name, value }) => [name, value]));
    history[how]({ shown: list.childElementCount }, "", `${location.pathname}#${state}`);
  };

  /** Whether the address only names a place on the page, as the skip link does. */
  const isAnchor = () => document.getElementById(location.hash.slice(1)) !== null;

  /** Sets a control as the address asks, if it can. @type {(name: string, value: string) => boolean} */
  const apply = (name, value) => {
    const control = controls.find((control) => control.name === name.toLowerCase());
    if (!control || control.value) return false;
    const isMeant = (/** @type {HTMLOptionElement} */ option) =>
      [option.value, option.text].map(folded).includes(folded(value.trim()));
    const meant =
      control instanceof HTMLSelectElement ? [...control.options].find(isMeant) : { value };
    control.value = meant?.value ?? "";
    return meant !== undefined;
  };

  /** The text box of the last change. Going on typing in it is the same step. @type {EventTarget | null} */
  let typedIn = null;

  const recall = () => {
    for (const control of controls) control.value = "";
    const parts = [location.search, isAnchor() ? "" : location.hash];
    const asked = parts.flatMap((part) => [...new URLSearchParams(part.slice(1))]);
    const refused = asked.filter(([name, value]) => !apply(name, value));
    const names = refused.map(([name, value]) => `${name}=${value}`).join(", ");
    ignored.textContent = `This part of the address is not applied, since it is no filter here: ${names}`;
    ignored.hidden = refused.length === 0;
    typedIn = null;
    filter(Math.max(history.state?.shown ?? 0, PAGE_SIZE));
  };

  /** @param {EventTarget | null} control */
  const changed = (control) => {
    ignored.hidden = true;
    filter();
    remember(control !== null && control === typedIn ? "replaceState" : "pushState");
    typedIn = control instanceof HTMLInputElement ? control : null;
  };

  form.addEventListener("input", (event) => changed(event.target));
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    for (const control of controls) control.value = "";
    changed(null);
    search.focus();
  });
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    list.querySelector("a")?.focus();
  });
  more.addEventListener("click", () => {
    showMore()[0]?.querySelector("a")?.focus();
    remember("replaceState");
  });
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof HTMLInputElement;
    if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
  });
  addEventListener("popstate", () => (isAnchor() ? remember("replaceState") : recall()));

  recall();
  list.classList.remove("unpaged");
}
