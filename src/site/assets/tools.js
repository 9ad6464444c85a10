// Filters the tools of each method on a provider's page. It writes no markup.
for (const box of document.querySelectorAll(".toolbox")) {
  const controls = [...box.querySelectorAll("input"), ...box.querySelectorAll("select")];
  const rows = [...box.querySelectorAll("details")];
  const outcome = box.querySelector("output");
  const total = outcome?.textContent ?? "";

  /** @type {(row: Element, control: { name: string, value: string }) => boolean} */
  const passes = (row, { name, value }) => {
    const own = (row.getAttribute(`data-${name}`) ?? "").toLowerCase();
    const wanted = value.trim().toLowerCase();
    return name === "name" ? own.includes(wanted) : own.split(" ").includes(wanted);
  };

  const filter = () => {
    const active = controls.filter((control) => control.value.trim());
    for (const row of rows) row.hidden = !active.every((control) => passes(row, control));
    const shown = rows.filter((row) => !row.hidden).length;
    if (outcome) outcome.textContent = active.length > 0 ? `${shown} of ${total}` : total;
  };

  box.addEventListener("input", filter);
  box.addEventListener("submit", (event) => event.preventDefault());
}
