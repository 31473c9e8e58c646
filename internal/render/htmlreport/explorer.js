// Joins the search, the filter, the choice of node and owner, the treemap and the table of families.

class Explorer {
  // More rows than this wait for a click, so that typing stays quick.
  static rowsShown = 200;

  constructor(section) {
    const find = (selector) => section.querySelector(selector);
    find(".prefix-tree").replaceWith(find("template").content);
    Object.assign(this, {
      section, search: find("[type=search]"), noTTL: find("[type=checkbox]"), nodes: find("[aria-label=Node]"), owners: find("[aria-label=Owner]"),
      crumbs: find(".crumbs"), status: find("[role=status]"), map: find(".treemap"), legend: find(".legend"), spill: find(".spill"), panel: find(".family-panel"),
      sets: [...section.querySelectorAll(".family-set")].map((box) => ({ box, table: box.querySelector("table") })),
      more: button("", () => this.drawTable(Infinity)),
    });
    this.more.className = "link more";
    this.sets.at(-1).box.after(this.more);
    section.classList.add("scripted");

    this.nodes.append(...this.sets.map(({ box }) => new Option(box.dataset.node ?? "All nodes")));
    this.nodes.hidden = this.sets.length === 1;
    const all = this.sets[0].families = readFamilies(this.sets[0].table);
    const owners = new Set(all.flatMap((family) => family.owners));
    this.owners.append(new Option("All owners", ""), ...[...owners].sort(collator.compare).map((owner) => new Option(owner, owner)));
    this.owners.hidden = !owners.size;
    this.owners.addEventListener("change", () => this.filter());
    this.search.addEventListener("input", () => this.filter());
    this.noTTL.addEventListener("change", () => this.choose());
    this.nodes.addEventListener("change", () => this.choose());
    this.spill.addEventListener("click", () => this.open(this.thin));
    this.map.addEventListener("keydown", (event) => moveFocus(this.map, event));
    section.addEventListener("sorted", () => this.drawTable());
    section.addEventListener("keydown", (event) => {
      if (!["Escape", "Backspace"].includes(event.key) || event.target === this.search || this.trail.length < 2) return;
      event.preventDefault();
      this.goBackTo(this.trail.length - 2);
    });
    new ResizeObserver(() => this.map.hidden || this.map.clientWidth === this.drawnWidth || this.drawMap()).observe(section);
    this.linkNames(all);
    this.choose();
  }

  // Makes a name elsewhere on the page lead here, with nothing filtered out of that node's families.
  link(name, title, node, then) {
    const link = button(name.textContent, () => {
      this.nodes.selectedIndex = node;
      this.search.value = this.owners.value = "";
      this.noTTL.checked = false;
      this.choose();
      this.section.scrollIntoView();
      then();
    });
    name.replaceChildren(Object.assign(link, { className: "link", title }));
  }

  linkNames(families) {
    const page = this.section.closest("main");
    if (this.sets.length > 1) {
      page.querySelectorAll(".shards > code").forEach((name, i) => this.link(name, "Show its families", i + 1, () => this.nodes.focus({ preventScroll: true })));
    }
    for (const name of page.querySelectorAll(".figures code")) {
      const family = families.find((own) => quoted(own.name) === name.textContent);
      if (family) this.link(name, "Show its keys", 0, () => this.open(newGroup(family.name, [family])));
    }
  }

  // Takes up the node chosen, and weighs its families by all their bytes or by those without a TTL.
  choose() {
    this.set = this.sets[this.nodes.selectedIndex];
    const { box, table } = this.set;
    for (const other of this.sets) other.box.hidden = other !== this.set;
    box.open = true;
    this.section.querySelector(".keys-summary").textContent = box.dataset.summary;
    const families = this.set.families ??= table ? readFamilies(table) : [];
    for (const family of families) family.weight = this.noTTL.checked ? family.noTTL : family.bytes;
    if (table && Boolean(this.set.byNoTTL) !== this.noTTL.checked) {
      this.set.byNoTTL = this.noTTL.checked;
      table.tBodies[0].append(...families.sort((a, b) => b.weight - a.weight).map((family) => family.row));
      for (const header of table.tHead.rows[0].cells) header.ariaSort = null;
    }
    this.filter();
  }

  filter() {
    const query = this.search.value.trim().toLowerCase(), owner = this.owners.value;
    const found = this.set.families.filter((family) =>
      (!this.noTTL.checked || family.noTTL > 0) && (!owner || family.owners.includes(owner)) && (!query || isFound(family, query)));
    this.trail = [newGroup(query ? "Matches" : this.noTTL.checked ? "Without TTL" : owner ? `Families of ${owner}` : "All families", found)];
    this.draw();
  }

  get families() { return this.trail.at(-1).families; }

  open(group) {
    this.trail.push(group);
    this.draw();
    this.focus();
  }

  goBackTo(depth) {
    const [left] = this.trail.splice(depth + 1);
    this.draw();
    this.focus(left.families[0]);
  }

  // Focus goes to the tile that holds the family, else to the first, else to the one family shown.
  focus(family) {
    const tiles = [...this.map.querySelectorAll("button")];
    const tile = tiles.find((own) => own.group.families.includes(family)) ?? tiles[0];
    if (tile) focusTile(this.map, tile);
    else this.panel.focus({ preventScroll: true });
    this.crumbs.scrollIntoView({ block: "nearest" });
  }

  draw() {
    // The map measures the page, which is quick only once the table is short.
    this.drawTable();
    this.drawPlace();
    this.drawPanel();
    this.drawMap();
  }

  drawPlace() {
    const { families, trail } = this, bytes = sumOf(families, "bytes"), noTTL = sumOf(families, "noTTL");
    this.crumbs.replaceChildren(...trail.map((group, depth) => {
      const label = depth && !group.gathered ? element("code", "", titleOf(group)) : group.label;
      const crumb = depth < trail.length - 1 ? button("", () => this.goBackTo(depth)) : element("b");
      crumb.append(label);
      crumb.className = crumb.type ? "link" : "";
      return crumb;
    }));
    const shared = families.length > 1 && sharedName(families);
    const withOthers = this.owners.value && families.some((family) => family.owners.length > 1) ? ", counting other owners' keys in shared families" : "";
    this.status.textContent = !families.length ? "No family to show." :
      `${plural(families.length, "family", "families")}${shared ? ` under ${quoted(shared)}` : ""}, ` +
      `${plural(sumOf(families, "keys"), "key", "keys")}, ${formatBytes(bytes)}, ${ttlPhrase(noTTL, bytes)}${withOthers}`;
  }

  drawMap() {
    const { families, map } = this, several = families.length > 1;
    const hadFocus = map.contains(document.activeElement) && document.activeElement.group?.families[0];
    this.legend.hidden = !several;
    map.hidden = !several && !families[0]?.row.querySelector(".fields");
    map.classList.toggle("of-fields", !several);
    map.replaceChildren();
    this.drawnWidth = map.clientWidth;
    this.thin = several ? drawFamilies(map, families, (group) => this.open(group)) : undefined;
    if (!several && !map.hidden) drawFields(map, families[0]);
    this.legend.querySelector(".area").textContent = `Area is memory${this.noTTL.checked ? " without TTL" : ""}. Choose a tile to zoom in.`;
    this.spill.hidden = !this.thin;
    if (this.thin) this.spill.textContent = `Too small to draw: ${plural(this.thin.families.length, "family", "families")}, ${formatBytes(this.thin.weight)}`;
    if (hadFocus) this.focus(hadFocus);
  }

  drawPanel() {
    const [family] = this.families, { command } = this.section.dataset;
    this.panel.hidden = this.families.length !== 1;
    if (this.panel.hidden) return this.panel.replaceChildren();
    const titles = [...this.set.table.tHead.rows[0].cells].map((header) => header.textContent);
    const facts = [...family.row.cells].slice(1).filter((cell) => cell.textContent)
      .map((cell) => element("div", "", element("dt", "", titles[cell.cellIndex]), element("dd", "", cell.textContent)));
    const lists = [...family.row.querySelectorAll("details > div")].map((list) => list.cloneNode(true));
    const name = family.row.querySelector("code").cloneNode(true);
    this.panel.ariaLabel = name.textContent;
    this.panel.replaceChildren(element("h3", "", name), element("dl", "", ...facts), element("div", "lists", ...lists));
    const { word } = family.row.dataset;
    if (command && word) {
      const line = element("pre", "", element("span", "", `${command} --pattern ${word}`));
      this.panel.append(element("div", "commands", line, copyButton(line, "Copy closer look", name.textContent)));
    }
  }

  drawTable(most = Explorer.rowsShown) {
    const rows = new Set(this.families.map((family) => family.row));
    let shown = 0;
    for (const row of [...this.set.table?.tBodies[0].rows ?? []]) {
      const hide = !rows.has(row) || shown++ >= most;
      if (row.hidden !== hide) row.hidden = hide;
    }
    if (this.set.table) this.set.table.parentElement.hidden = !rows.size;
    if (most !== Infinity) this.set.table?.parentElement.scrollTo({ top: 0 });
    this.more.hidden = rows.size <= most;
    this.more.textContent = `The table has the first ${most}. Show all ${formatCount(rows.size)} families`;
  }
}

for (const section of document.querySelectorAll(".explorer:has(template)")) new Explorer(section);
