// Sorts tables and hides methods. The page reads the same without it.
const tables = [...document.querySelectorAll("table")];
const text = (cell) => cell.firstChild?.textContent.trim() ?? "";
const value = (cell) => parseFloat(text(cell).replace("−", "-").replaceAll(",", ""));

function sortBy(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const words = heading.classList.contains("words");
  const rows = [...table.tBodies[0].rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    const [x, y] = [a, b].map((cell) => (words ? NaN : text(cell) === "best" ? 0 : value(cell)));
    if (isNaN(x) !== isNaN(y)) return isNaN(x) ? 1 : -1; // gaps go last either way
    return sign * (isNaN(x) ? text(a).localeCompare(text(b)) : x - y);
  });
  table.tBodies[0].append(...rows);
}

function hideMethods() {
  const hidden = new Set([...document.querySelectorAll("#methods input:not(:checked)")].map((box) => box.value));
  for (const table of tables) {
    const columns = [...table.tHead.rows[0].cells].map((cell) => hidden.has(text(cell)));
    for (const row of table.rows) {
      row.hidden = hidden.has(text(row.cells[0]));
      columns.forEach((gone, index) => (row.cells[index].hidden = gone));
    }
  }
}

for (const table of tables) {
  for (const heading of table.tHead.rows[0].cells) {
    heading.tabIndex = 0;
    heading.onclick = () => sortBy(table, heading);
    heading.onkeydown = (event) => event.key === "Enter" && sortBy(table, heading);
  }
}
Object.assign(document.getElementById("methods"), { hidden: false, onchange: hideMethods });
