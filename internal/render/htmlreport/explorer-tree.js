// The families as the script sees them, and the groups that the treemap makes of them.

// A family's path is its pattern in parts, and its weight the bytes that the map draws for it.
function readFamilies(table) {
  return [...table.tBodies[0].rows].map((row) => {
    const path = row.dataset.path.split("\n"), owners = row.dataset.owners?.split("\n") ?? [];
    return { row, path, owners, name: path.join(""), keys: +row.dataset.keys, bytes: +row.dataset.bytes, noTTL: +row.dataset.noTtl, weight: 0 };
  });
}

// Reports whether the text holds the pieces in their order.
function holdsInOrder(text, pieces) {
  let at = 0;
  return pieces.every((piece) => (at = text.indexOf(piece, at)) >= 0 && (at += piece.length, true));
}

// A query finds a family by its name, type, role, owners, example keys or fields, with * for any text. The whole
// name of any key finds the families whose patterns match it.
function isFound(family, query) {
  family.words ??= [...family.row.querySelectorAll("code, td.label")].map((part) => part.textContent).concat(family.owners).map((word) => word.toLowerCase());
  const pieces = query.split("*");
  if (family.words.some((word) => holdsInOrder(word, pieces))) return true;
  const literals = family.name.toLowerCase().split("*");
  return /\p{L}/u.test(literals.join("")) && query.startsWith(literals[0]) && query.endsWith(literals.at(-1)) && holdsInOrder(query, literals);
}

const sumOf = (items, figure) => items.reduce((sum, item) => sum + item[figure], 0);

function newGroup(label, families) {
  return { label, families, weight: sumOf(families, "weight"), noTTL: sumOf(families, "noTTL") };
}

// How many parts all the paths start with.
function sharedDepth(families) {
  const first = families[0]?.path ?? [];
  let depth = 0;
  while (depth < first.length && families.every((family) => family.path[depth] === first[depth])) depth++;
  return depth;
}

const sharedName = (families, from = 0) => families[0]?.path.slice(from, sharedDepth(families)).join("") ?? "";

// Splits families where their paths part, largest first. A label leaves out what they all share.
function branches(families) {
  const depth = sharedDepth(families);
  const byPart = new Map();
  for (const family of families) {
    const part = family.path[depth] ?? family;
    if (!byPart.has(part)) byPart.set(part, []);
    byPart.get(part).push(family);
  }
  return [...byPart.values()].map((own) => newGroup(sharedName(own, depth) || own[0].name, own)).sort((a, b) => b.weight - a.weight);
}

const byLabel = (a, b) => collator.compare(a.label, b.label);

// Gathers the groups that would be too small to read, in a map with room for that many tiles. Where they
// are many, they become several ranges of names, as in a dictionary.
function fold(groups, room) {
  const least = sumOf(groups, "weight") / room;
  const small = groups.filter((group) => group.weight < least).sort(byLabel);
  if (small.length < 2) return groups;
  const weight = sumOf(small, "weight");
  const count = Math.max(1, Math.min(Math.floor(weight / least / 4), Math.ceil(2 * small.length / room)));
  const ranges = Array.from({ length: count }, () => []);
  let before = 0;
  for (const group of small) {
    ranges[Math.min(Math.floor(count * before / weight) || 0, count - 1)].push(group);
    before += group.weight;
  }
  const folded = ranges.filter((range) => range.length).map((range) => gather(range, count > 1));
  const all = [...groups.filter((group) => group.weight >= least), ...folded];
  return count > 1 ? all : all.sort((a, b) => b.weight - a.weight);
}

// Makes one group of several, which is named by its first and last or else by their number.
function gather(groups, byName) {
  if (groups.length === 1) return groups[0];
  const families = groups.flatMap((group) => group.families);
  const ends = byName ? [groups[0].label, groups.at(-1).label] : undefined;
  return { ...newGroup(ends?.join(" – ") ?? `${formatCount(families.length)} smaller`, families), gathered: true, ends };
}

// As in the tables, a name is quoted if it is empty, has a space, or could be taken for a quoted one.
const quoted = (name) => (/^$|^"| /.test(name) ? `"${name}"` : name);

function sharedLength(a, b) {
  let same = 0;
  while (same < a.length && a[same] === b[same]) same++;
  return same;
}

// Fits a label into that many characters. A long start that it shares with others is the first to go.
function distinct(label, others, room) {
  if (label.length <= room) return label;
  const shared = others.filter((other) => other !== label).map((other) => sharedLength(label, other)).filter((same) => same >= room / 2);
  const latest = label.length - Math.min(room - 1, 8);
  const start = shared.length ? Math.min(Math.max(Math.min(...shared), Math.max(...shared) + 3 - room), latest) : 0;
  const rest = (start ? "…" : "") + label.slice(start);
  return rest.length > room ? rest.slice(0, room - 1) + "…" : rest;
}

const formatCount = (n) => n.toLocaleString("en");
const plural = (n, one, many) => `${formatCount(n)} ${n === 1 ? one : many}`;

function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; bytes >= (unit ? 1000 : 1024); unit++) bytes /= 1024;
  return `${bytes.toFixed(unit && bytes < 9.95 ? 1 : 0)} ${units[unit]}`;
}

function formatPercent(share) {
  const percent = 100 * share;
  return percent.toFixed(percent > 0 && percent < 0.95 || percent > 99.5 && percent < 99.95 ? 1 : 0) + "%";
}

function ttlPhrase(noTTL, bytes) {
  return noTTL <= 0 ? "all with TTL" : noTTL >= bytes ? "no TTL" : `${formatPercent(noTTL / bytes)} without TTL`;
}
