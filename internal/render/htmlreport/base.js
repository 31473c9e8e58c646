// The controls are added here, so that a viewer that blocks scripts shows none that do nothing.

function button(label, onClick) {
  const element = document.createElement("button");
  element.type = "button";
  element.textContent = label;
  element.addEventListener("click", () => onClick(element));
  return element;
}

async function copy(block) {
  try {
    await navigator.clipboard.writeText([...block.children].map((line) => line.textContent).join("\n"));
    return true;
  } catch {
    // Pages served over plain HTTP, as CI artifacts can be, have no clipboard API.
    getSelection().selectAllChildren(block);
    return document.execCommand("copy");
  }
}

for (const block of document.querySelectorAll(".commands pre")) {
  block.after(button("Copy", async (control) => {
    control.textContent = (await copy(block)) ? "Copied" : "Selected";
    setTimeout(() => { control.textContent = "Copy"; }, 2000);
  }));
}

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const cell = (row) => row.cells[header.cellIndex];
  const numeric = [...body.rows].some((row) => cell(row).dataset.value);
  const descending = header.ariaSort ? header.ariaSort === "ascending" : numeric;
  const sign = descending ? -1 : 1;
  const compare = (a, b) => {
    if (!numeric) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    // Cells without a value come last in either direction.
    return !a.dataset.value - !b.dataset.value || sign * (a.dataset.value - b.dataset.value) || 0;
  };
  body.append(...[...body.rows].sort((a, b) => compare(cell(a), cell(b))));
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = descending ? "descending" : "ascending";
}

for (const header of document.querySelectorAll(".sortable th:not(:empty)")) {
  header.replaceChildren(button(header.textContent, () => sortBy(header)));
}

// Paper cannot be clicked, so every fix is opened for it.
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll("details:not([open])")];
  for (const details of openedForPrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
});
