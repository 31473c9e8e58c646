// The controls are added here, so that a viewer that blocks scripts shows none that do nothing.

function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function button(label, onClick) {
  const made = element("button", "", label);
  made.type = "button";
  made.addEventListener("click", () => onClick(made));
  return made;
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

function copyButton(block, label, subject) {
  const show = (control, text) => {
    control.textContent = text;
    control.ariaLabel = `${text}: ${subject}`;
  };
  const control = button("", async () => {
    show(control, (await copy(block)) ? "Copied" : "Selected");
    setTimeout(() => show(control, label), 2000);
  });
  show(control, label);
  return control;
}

for (const box of document.querySelectorAll(".commands")) {
  box.append(copyButton(box.querySelector("pre"), box.dataset.button, box.dataset.subject));
}

const collator = new Intl.Collator("en", { numeric: true });

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const entries = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return { row, value: cell.dataset.value, text: (cell.querySelector("code") ?? cell).textContent };
  });
  const numeric = entries.some((entry) => entry.value);
  const descending = header.ariaSort ? header.ariaSort === "ascending" : numeric;
  const sign = descending ? -1 : 1;
  const compare = (a, b) => {
    if (!numeric) return sign * collator.compare(a.text, b.text);
    // Cells without a value come last in either direction.
    return !a.value - !b.value || sign * (a.value - b.value) || 0;
  };
  body.append(...entries.sort(compare).map((entry) => entry.row));
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = descending ? "descending" : "ascending";
  header.dispatchEvent(new Event("sorted", { bubbles: true }));
}

for (const header of document.querySelectorAll(".sortable th:not(:empty)")) {
  header.replaceChildren(button(header.textContent, () => sortBy(header)));
}

// Paper cannot be clicked, so every fix is opened for it.
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll(".finding details:not([open])")];
  for (const details of openedForPrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
});
