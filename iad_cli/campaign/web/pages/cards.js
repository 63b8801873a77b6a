// A card is a crop round one box or mask, or a whole image with all of them.

import { element, extent, outlinePath, place, shape } from "./dom.js";

const MARGIN = 0.3;

function around([x0, y0, x1, y1], [width, height]) {
  const margin = Math.max(MARGIN * Math.max(x1 - x0, y1 - y0), 8);
  return [Math.max(x0 - margin, 0), Math.max(y0 - margin, 0), Math.min(x1 + margin, width), Math.min(y1 + margin, height)].map(Math.round);
}

// What a step on a card is about: its box or mask, or else its pair, or else its whole image.
export function choiceOf({ index, item, number, is_one }) {
  return { image: index, item: is_one || !number ? item : null, target: is_one ? Math.max(number, 0) : 0 };
}

export function card({ index, image, size, results, is_one, class: name, source, annotator, reasons, is_reviewed }, colourOf) {
  const svg = shape(document.createDocumentFragment(), "svg");
  const window = is_one ? around(results[0].box, size) : [0, 0, ...size];
  const part = is_one ? window.map((value) => `&window=${value}`).join("") : "";
  place(svg, { viewBox: Object.values(extent(window)).join(" ") });
  shape(svg, "image", { href: `photos/${index}?small=true${part}`, ...extent(window), preserveAspectRatio: "none" });
  for (const { box, outline, name } of results) {
    const colour = colourOf(name);
    if (outline) shape(svg, "path", { d: outlinePath(outline), stroke: colour, fill: colour, class: "mask" });
    else shape(svg, "rect", { ...extent(box), stroke: colour, class: "boxed" });
  }
  const isEnding = !is_one && source !== "finished" && !results.some((each) => each.source === source);
  const lines = [is_one ? [name, source] : [image], [isEnding && name, isEnding && source, annotator]];
  const [first, second] = lines.map((parts) => parts.filter(Boolean).join(" · "));
  const caption = [element("b", { dir: "auto" }, first), element("span", { dir: "auto" }, second), element("em", {}, is_reviewed ? "reviewed" : reasons.join("; "))];
  return element("button", { type: "button", className: is_reviewed ? "card reviewed" : "card", title: image }, svg, ...caption);
}
