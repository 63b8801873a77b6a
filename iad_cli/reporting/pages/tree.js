const $ = (id) => document.getElementById(id);
const { roots, nodes, cards, rule } = JSON.parse($("data").textContent);
const LEVELS = 5, WIDTH = 1100, LEVEL_HEIGHT = 54;
const MARKS = { accepted: " ✓", rejected: " ✗" };

const parents = {};
for (const [id, node] of Object.entries(nodes)) {
  for (const child of node.children ?? []) parents[child] = id;
}

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function reason({ verdict, yes, sampled, size, score }) {
  const bar = `${Math.round(100 * rule.k_a)}%`;
  if (verdict === "not reached") return "as the search has not got here";
  if (!sampled && size < rule.min_size) return `as it has fewer than ${rule.min_size} masks`;
  if (!sampled) return score <= rule.k_pa ? `not verified, as its score is below ${rule.k_pa}` : "not verified, for its size";
  const meaning = { accepted: `${bar} or more`, rejected: `too few`, split: `under ${bar}, with under ${bar} no` };
  return `as ${yes} of ${sampled} answers are yes, which is ${meaning[verdict]}`;
}

function describe(node) {
  const masks = node.size === 1 ? "1 mask" : `${node.size.toLocaleString("en")} masks`;
  return `${masks}, score ${node.score}: ${node.verdict}, ${reason(node)}. In the result: ${node.kept.toLocaleString("en")}.`;
}

const childrenOf = (id, level) => (level < LEVELS - 1 && nodes[id].children) || [];
const leaves = (id, level) => childrenOf(id, level).reduce((n, child) => n + leaves(child, level + 1), 0) || 1;

/** Draw a subtree between two x positions; return where its top is. */
function drawTree(id, level, left, right) {
  const node = nodes[id], x = (left + right) / 2, y = 24 + level * LEVEL_HEIGHT;
  const share = (right - left) / leaves(id, level);
  for (const child of childrenOf(id, level)) {
    const [x2, y2] = drawTree(child, level + 1, left, (left += share * leaves(child, level + 1)));
    $("tree").prepend(add($("tree"), "line", { x1: x, y1: y, x2, y2 }));
  }
  const fill = node.sampled ? `hsl(${(130 * node.yes) / node.sampled} 75% 48%)` : "white";
  const r = Math.min(7 + 2 * Math.log10(node.size), 16);
  const dot = add($("tree"), "circle", { cx: x, cy: y, r, fill, tabindex: 0, role: "button" });
  add(dot, "title", {}, describe(node));
  dot.onclick = () => show(id);
  dot.onkeydown = (event) => event.key === "Enter" && show(id);
  const goesOn = node.verdict === "split" && !childrenOf(id, level).length;
  add($("tree"), "text", { x, y: y + r + 13 }, node.size + (goesOn ? " …" : MARKS[node.verdict] ?? ""));
  return [x, y];
}

function drawSample(heading, node) {
  const section = add($("samples"), "section");
  add(add(section, "h2", {}, `${heading} `), "small", {}, describe(node));
  const row = add(section, "div", { class: "cards" });
  if (!node.sample.length) add(row, "p", { class: "hint" }, "Only the larger clusters have pictures on this page.");
  for (const card of node.sample.map((mask) => cards[mask])) {
    const figure = add(row, "figure", { "data-answer": card.answer, title: card.image });
    if (card.picture) add(figure, "img", { src: card.picture, alt: `A mask in ${card.image}` });
    add(figure, "figcaption", {}, `${card.answer}, ${card.score}`);
  }
}

function show(id) {
  const node = nodes[id];
  $("about").textContent = describe(node);
  $("up").disabled = !(id in parents);
  $("up").onclick = () => show(parents[id]);
  $("tree").replaceChildren();
  $("samples").replaceChildren();
  drawTree(id, 0, 0, WIDTH);
  if (!node.children) drawSample("This cluster", node);
  else node.children.forEach((child, side) => drawSample(side ? "Right" : "Left", nodes[child]));
}

for (const [name, root] of roots) add($("class"), "option", { value: root }, `${name} (${nodes[root].kept} of ${nodes[root].size})`);
$("class").onchange = () => show($("class").value);
if (roots.length) show(roots[0][1]);
else $("about").textContent = "The pool is empty.";
