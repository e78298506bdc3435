// The difference per layer between any two cells, read from the per-layer tables.
{
  const section = document.getElementById("difference");
  const [from, to] = section.querySelectorAll("select");
  const cells = [...document.querySelectorAll("[data-cells]")].flatMap((panel) =>
    JSON.parse(panel.dataset.cells).map((label, position) => ({
      panel,
      name: `${label}: ${panel.firstElementChild.textContent}`,
      column: 3 + 3 * position, // the layer and its number, then best, mean and worst for each cell
    })),
  );

  const labels = new Map();
  function timesOf({ panel, column }) {
    build(panel);
    const times = new Map();
    for (const row of panel.querySelector(".every-layer tbody").rows) {
      const first = row.cells[0];
      const key = first.title + first.textContent; // a shortened name has the whole one as its title
      labels.set(key, first.textContent);
      const time = figureOf(row.cells[column]);
      if (!isNaN(time)) times.set(key, (times.get(key) ?? 0) + time);
    }
    return times;
  }

  const shown = (time) => (time === undefined ? "—" : time > 0 && time < 0.0005 ? "<0.001" : time.toFixed(3));
  const signed = (change) => (change > 0 ? "+" : "") + change.toFixed(3);

  function draw() {
    const [before, after] = [from, to].map((select) => timesOf(cells[select.selectedIndex]));
    const lines = [...new Set([...before.keys(), ...after.keys()])].map((key) => {
      const [a, b] = [before.get(key), after.get(key)];
      return { name: labels.get(key), a, b, change: (b ?? 0) - (a ?? 0) };
    });
    lines.sort((x, y) => Math.abs(y.change) - Math.abs(x.change));
    const body = document.createElement("tbody");
    for (const { name, a, b, change } of lines) {
      const row = body.insertRow();
      const texts = [name, shown(a), shown(b), signed(change), a > 0 && b > 0 ? `${(b / a).toFixed(2)}x` : "—"];
      for (const text of texts) row.insertCell().textContent = text;
      row.cells[0].className = "t wrap";
      row.cells[3].className = change > 0 ? "bar bad" : change < 0 ? "bar good" : "";
      row.cells[3].style.setProperty("--w", Math.abs(change / lines[0].change) || 0);
    }
    section.querySelector("tbody").replaceWith(body);
    section.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    section.querySelector("input").dispatchEvent(new Event("input"));
    const alone = lines.filter(({ a, b }) => a === undefined || b === undefined).length;
    section.querySelector("p").textContent =
      `The rows change by ${signed(lines.reduce((sum, line) => sum + line.change, 0))} ms in all.` +
      (alone ? ` ${alone} of ${lines.length} are in one cell only, and count with their whole time.` : "");
  }

  if (cells.length > 1) {
    for (const select of [from, to]) {
      select.append(...cells.map((cell) => new Option(cell.name)));
      select.addEventListener("change", draw);
    }
    to.selectedIndex = Math.max(1, cells.findLastIndex((cell) => cell.panel === cells[0].panel));
    section.hidden = false;
    draw();
  }
}
