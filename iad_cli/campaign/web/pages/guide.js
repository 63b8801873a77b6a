// The two dialogs: examples of the wanted tightness, and how a task or test went.

import { describe } from "./classes.js";
import { byId, enclose, extent, outlinePath, place, shape } from "./dom.js";
import { surroundings } from "./viewport.js";

function card(parent, caption) {
  const figure = parent.appendChild(document.createElement("figure"));
  const svg = shape(figure, "svg", {});
  figure.appendChild(document.createElement("figcaption")).textContent = caption;
  return svg;
}

export function prepareGuide({ has_masks, threshold, classes }) {
  byId("described").append(...classes.flatMap(describe));
  const examples = [
    ["Yes: tight", 0.97],
    ["Yes: only just", 1 / Math.min(threshold + 0.03, 1)],
    ["No: too loose", 1 / (threshold * 0.75)],
    ["No: only a part", threshold * 0.7],
  ];
  // Of two shapes of which one holds the other, the IoU is the ratio of their areas.
  for (const [caption, ratio] of examples) {
    const svg = card(byId("examples"), caption);
    const [rx, ry] = [40, 28].map((radius) => radius * Math.sqrt(ratio));
    const reach = 46 / Math.sqrt(threshold * 0.75);
    svg.setAttribute("viewBox", `${-reach} ${-reach * 0.75} ${2 * reach} ${1.5 * reach}`);
    shape(svg, "ellipse", { rx: 40, ry: 28, class: "object" });
    if (has_masks) shape(svg, "ellipse", { rx, ry, class: "asked" });
    else shape(svg, "rect", { ...extent([-rx, -ry, rx, ry]), class: "asked" });
  }
}

const VERDICTS = {
  test: { passed: "You passed the test", failed: "Not passed yet: try the test again", expired: "Some pictures were lost, so the test starts again" },
  task: {
    passed: "Task submitted",
    failed: "This task could not be submitted",
    expired: "While you were away, your task went to somebody else",
  },
};

export function showResult(dialog, { test, outcome, right, of, mistakes }) {
  dialog.querySelector("h2").textContent = VERDICTS[test ? "test" : "task"][outcome];
  dialog.querySelector("p").textContent = of ? `You got ${right} of ${of} right.` : "";
  const cards = dialog.querySelector(".cards");
  cards.replaceChildren();
  for (const mistake of mistakes) {
    const caption = `${mistake.class}: ${mistake.correct ? "yes, it is tight" : "no, it is not tight"}`;
    const { picture, photo, size, box, outline } = mistake;
    const svg = card(cards, caption);
    place(svg, { viewBox: Object.values(extent(surroundings(box ?? enclose(outline.flat()), size))).join(" ") });
    shape(svg, "image", { href: photo ?? picture, ...extent([0, 0, ...size]), preserveAspectRatio: "none" });
    shape(svg, box ? "rect" : "path", { ...(box ? extent(box) : { d: outlinePath(outline) }), class: "asked" });
  }
  dialog.showModal();
  dialog.scrollTop = 0; // the focus is on the button below
}
