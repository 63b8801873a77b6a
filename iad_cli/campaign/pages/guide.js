// The two dialogs: examples of the wanted tightness, and how a task or test went.

import { Stage, rectangle, shape } from "./stage.js";

function card(parent, caption) {
  const figure = parent.appendChild(document.createElement("figure"));
  const svg = shape(figure, "svg", {});
  figure.appendChild(document.createElement("figcaption")).textContent = caption;
  return svg;
}

export function drawExamples(parent) {
  const threshold = Number(document.body.dataset.threshold);
  const examples = [
    ["Yes: tight", 0.97],
    ["Yes: only just", 1 / Math.min(threshold + 0.03, 1)],
    ["No: too loose", 1 / (threshold * 0.75)],
    ["No: only a part", threshold * 0.7],
  ];
  // Of two shapes of which one holds the other, the IoU is the ratio of their areas.
  for (const [caption, ratio] of examples) {
    const svg = card(parent, caption);
    const [rx, ry] = [40, 28].map((radius) => radius * Math.sqrt(ratio));
    const reach = 46 / Math.sqrt(threshold * 0.75);
    svg.setAttribute("viewBox", `${-reach} ${-reach * 0.75} ${2 * reach} ${1.5 * reach}`);
    shape(svg, "ellipse", { rx: 40, ry: 28, class: "object" });
    if (document.body.dataset.job === "masks") shape(svg, "ellipse", { rx, ry, class: "asked" });
    else rectangle(svg, [-rx, -ry, rx, ry], "asked");
  }
}

const VERDICTS = {
  test: { passed: "You passed the test", failed: "Not passed yet: try the test again" },
  task: {
    passed: "Task submitted",
    failed: "This task could not be submitted",
    expired: "While you were away, your task went to somebody else",
  },
};

export function showResult(dialog, { test, outcome, right, of, mistakes }) {
  dialog.querySelector("h2").textContent = VERDICTS[test ? "test" : "task"][outcome];
  const score = of ? `You got ${right} of ${of} known answers right. ` : "";
  const advice = !test && outcome === "failed" ? "It will be asked again. Press h for the examples." : "";
  dialog.querySelector("p").textContent = score + advice;
  const cards = dialog.querySelector(".cards");
  cards.replaceChildren();
  for (const mistake of mistakes) {
    const caption = `${mistake.class}: ${mistake.correct ? "yes, it is tight" : "no, it is not tight"}`;
    new Stage(card(cards, caption)).show(mistake);
  }
  dialog.showModal();
  dialog.scrollTop = 0; // the focus is on the button below
}
