// A notebook runs this once for each output, so it declares no global and skips what it has met.
for (const root of document.querySelectorAll(".cbsel:not([data-ready])")) {
  root.dataset.ready = "";
  const cellNumber = (text) => (text === "" ? -Infinity : Number(text.replaceAll(",", "")));

  for (const heading of root.querySelectorAll("table.sortable th")) {
    heading.addEventListener("click", () => {
      const table = heading.closest("table");
      table.parentElement.classList.remove("folded");
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of table.querySelectorAll("th")) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const compare = heading.classList.contains("n")
        ? (a, b) => cellNumber(a) - cellNumber(b) || 0
        : new Intl.Collator(undefined, { numeric: true }).compare;
      const keyed = [...table.tBodies[0].rows].map((row) => [row.cells[heading.cellIndex].textContent, row]);
      keyed.sort((a, b) => sign * compare(a[0], b[0]));
      table.tBodies[0].append(...keyed.map((pair) => pair[1]));
    });
  }

  for (const button of root.querySelectorAll(".more button")) {
    button.addEventListener("click", () => button.closest(".folded").classList.remove("folded"));
  }

  for (const box of root.querySelectorAll("h2 input")) {
    box.addEventListener("input", () => {
      const wanted = box.value.toLowerCase();
      const holder = box.closest("h2").nextElementSibling;
      holder.classList.remove("folded");
      for (const row of holder.querySelector("table").tBodies[0].rows) {
        row.hidden = !row.textContent.toLowerCase().includes(wanted);
      }
    });
  }
}
