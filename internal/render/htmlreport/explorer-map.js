// Draws one level of the prefix tree as a treemap, with a glimpse of the level below.

// In pixels: the area of a tile that can be read, the side that a finger needs, a character, and a line.
const tileArea = 3200, touchSide = 26, characterWidth = 7.3, lineHeight = 16;
// The height of the strip that names a tile with others in it.
const headHeight = 24;

// Gives each item a box, strip by strip along the shorter side. A strip ends when one more item would make
// its tiles less square (Bruls, Huizing and van Wijk's method). It does best with the largest first.
function squarify(items, width, height) {
  const boxes = [];
  let x = 0, y = 0, left = sumOf(items, "weight");
  for (let first = 0; first < items.length;) {
    const upright = width >= height, side = upright ? height : width, scale = width * height / left;
    const worst = (sum, last) => {
      const square = (sum * scale / side) ** 2, areas = items.slice(first, last + 1).map((item) => item.weight * scale);
      return Math.max(Math.max(...areas) / square, square / Math.min(...areas));
    };
    let end = first + 1, sum = items[first].weight;
    while (end < items.length && worst(sum + items[end].weight, end) <= worst(sum, end - 1)) sum += items[end++].weight;
    const thickness = sum * scale / side || 0;
    for (let along = 0; first < end; first++) {
      const length = side * items[first].weight / sum || 0;
      boxes.push(upright ? { x, y: y + along, width: thickness, height: length } : { x: x + along, y, width: length, height: thickness });
      along += length;
    }
    if (upright) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
    left -= sum;
  }
  return boxes;
}

// The places are percentages, so that the map fits on paper too.
function placed(tile, box, width, height) {
  const percent = (part, whole) => `${100 * part / whole}%`;
  Object.assign(tile.style, { left: percent(box.x, width), top: percent(box.y, height), width: percent(box.width, width), height: percent(box.height, height) });
  return tile;
}

const titleOf = (group) => (group.gathered ? group.label : quoted(group.label));

function labelOf(group, siblings, width, lines = 1) {
  const room = Math.max(3, lines * Math.floor((width - 14) / characterWidth));
  if (!group.gathered) return distinct(quoted(group.label), siblings.filter((other) => !other.gathered).map(titleOf), room);
  const allEnds = siblings.flatMap((other) => other.ends ?? []);
  return group.ends?.map((end) => distinct(end, allEnds, Math.max(3, (room - 3) >> 1))).join(" – ") ?? distinct(group.label, siblings.map(titleOf), room);
}

function describe(group) {
  const many = group.families.length > 1 ? plural(group.families.length, "family", "families") : "";
  const ttl = group.families.length ? ttlPhrase(group.noTTL, sumOf(group.families, "bytes")) : "";
  return [formatBytes(group.weight), group.share, many, ttl].filter(Boolean).join(", ");
}

function plainFace(group, siblings, box) {
  const face = element("span", "face ttl", element("i", "no-ttl"));
  face.firstChild.style.height = `${Math.min(100 * group.noTTL / group.weight, 100) || 0}%`;
  // A tall, narrow tile is labelled downwards, if it must be.
  const turned = box.width < Math.min(64, 14 + group.label.length * characterWidth) && box.height > 1.3 * box.width;
  const [width, height] = turned ? [box.height, box.width] : [box.width, box.height];
  const lines = Math.floor((height - 6) / lineHeight);
  if (width < 38 || lines < 1) return face;
  face.classList.toggle("turned", turned);
  face.append(element("code", group.ends ? "range" : group.gathered ? "words" : "", labelOf(group, siblings, width, Math.min(Math.max(lines - 1, 1), 3))));
  const figures = [describe(group), formatBytes(group.weight)].find((text) => text.length * 6.8 < width - 9);
  if (lines > 1 && figures) face.append(element("small", "", figures));
  return face;
}

function nestedFace(group, siblings, box) {
  const width = box.width - 8, height = box.height - headHeight - 5, size = formatBytes(group.weight);
  const inner = fold(branches(group.families), Math.max(2, width * height / tileArea));
  if (inner.length === 1) return plainFace(group, siblings, box);
  const tiles = squarify(inner, width, height).map((own, i) => placed(element("span", "tile", plainFace(inner[i], inner, own)), own, width, height));
  const label = element("code", "", labelOf(group, siblings, box.width - (size.length + 1) * characterWidth));
  return element("span", "face nested", element("span", "head", label, element("small", "", size)), element("span", "inner", ...tiles));
}

// Draws the families, and returns the groups that are too thin to touch, as one. open is given the group chosen.
function drawFamilies(map, families, open) {
  const { clientWidth: width, clientHeight: height } = map;
  const groups = fold(branches(families), Math.max(16, width * height / tileArea));
  const boxes = squarify(groups, width, height);
  const thin = groups.filter((_, i) => i > 0 && !(Math.min(boxes[i].width, boxes[i].height) >= touchSide));
  map.replaceChildren(...groups.map((group, i) => {
    const box = boxes[i], nests = group.families.length > 1 && !group.gathered && box.width >= 130 && box.height >= 90;
    const tile = button("", () => open(group));
    tile.className = "tile";
    tile.append((nests ? nestedFace : plainFace)(group, groups, box));
    tile.title = tile.ariaLabel = `${group.gathered ? group.label : quoted(sharedName(group.families))}: ${describe(group)}`;
    tile.tabIndex = i ? -1 : 0;
    tile.group = group;
    return placed(tile, box, width, height);
  }));
  return thin.length ? gather(thin, false) : undefined;
}

// Draws the fields of one family, and the rest of its bytes as one more tile.
function drawFields(map, family) {
  const { clientWidth: width, clientHeight: height } = map;
  const part = (label, weight) => ({ label, weight, gathered: true, families: [], noTTL: 0, share: formatPercent(weight / family.bytes) });
  const fields = [...family.row.querySelectorAll(".fields li")].map((item) => part(item.firstChild.textContent, +item.dataset.bytes));
  const rest = part("the rest", family.bytes - sumOf(fields, "weight"));
  const parts = [...fields, rest].filter((own) => own.weight > 0).sort((a, b) => b.weight - a.weight);
  map.replaceChildren(...squarify(parts, width, height).map((box, i) => {
    const tile = element("span", parts[i] === rest ? "tile rest" : "tile field", plainFace(parts[i], parts, box));
    tile.title = `${parts[i].label}: ${describe(parts[i])}`;
    return placed(tile, box, width, height);
  }));
}

// The map is one stop for Tab. Arrow keys move within it, from the largest tile to the smallest.
function moveFocus(map, event) {
  const tiles = [...map.querySelectorAll("button")], at = tiles.indexOf(event.target);
  const next = tiles[{ ArrowRight: at + 1, ArrowDown: at + 1, ArrowLeft: at - 1, ArrowUp: at - 1, Home: 0, End: tiles.length - 1 }[event.key]];
  if (!next || event.altKey || event.metaKey) return;
  event.preventDefault();
  focusTile(map, next);
}

function focusTile(map, tile) {
  for (const other of map.querySelectorAll("button")) other.tabIndex = other === tile ? 0 : -1;
  tile.focus({ preventScroll: true });
}
