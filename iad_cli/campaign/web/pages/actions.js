// Buttons, and the keys that press them.

import { byId, element } from "./dom.js";

const KEY_NAMES = { enter: "↵", escape: "Esc", delete: "Del", arrowleft: "←", arrowright: "→" };
const SYNONYMS = { backspace: "delete", "=": "+", "?": "h" };

// A digit or a letter counts by its place on the keyboard where the layout gives another sign.
function keyOf({ key, code }) {
  const placed = /^(?:Digit|Numpad|Key)(.)$/.exec(code)?.[1].toLowerCase();
  const lower = key.toLowerCase();
  const isDigit = /^\d$/.test(placed) && key.length === 1 && key !== "/";
  return isDigit || (placed && !/^[ -~]+$/.test(key)) ? placed : (SYNONYMS[lower] ?? lower);
}

export class Actions {
  all = [];

  // `otherKey` gets the keys that no button has.
  constructor(otherKey = () => false) {
    addEventListener("keydown", (event) => {
      const isElsewhere = event.target.matches?.("input:not([type=range]), select") || document.querySelector("dialog[open]:not(.working)");
      const isNative = event.key === "Enter" && event.target.matches?.("button, a");
      if (isElsewhere || isNative || event.ctrlKey || event.metaKey || event.altKey) return;
      const key = keyOf(event);
      const action = this.all.find((each) => each.keys.includes(key) && each.when());
      if (action || key === " ") event.preventDefault();
      if (event.repeat && !action?.repeats) return;
      if (action) this.run(action);
      else if (otherKey(key)) event.preventDefault();
    });
  }

  // `text` may be a function. `when` says whether it can be done, and `on` whether it is in force.
  // A button that is `shown` keeps its place whether or not it can be pressed.
  add(bar, { keys, text, run, when = () => true, on, repeats = false, shown = () => true }) {
    const label = element("span");
    const button = element("button", { type: "button" }, element("kbd", {}, KEY_NAMES[keys[0]] ?? keys[0]), " ", label);
    const action = { keys, text, run, when, on, repeats, shown, button, label };
    button.addEventListener("click", (event) => {
      if (event.detail) button.blur(); // or Enter would press it again
      this.run(action);
    });
    byId(bar).append(button);
    this.all.push(action);
  }

  run(action) {
    if (action.when()) action.run();
    this.refresh();
  }

  refresh() {
    for (const { text, when, on, shown, button, label } of this.all) {
      label.textContent = typeof text === "function" ? text() : text;
      button.disabled = !when();
      button.hidden = !shown();
      if (on) button.setAttribute("aria-pressed", Boolean(on()));
    }
  }
}

// These serve wherever there is a surface.
export function addViewTools(actions, surface, hasMasks) {
  const when = () => surface.viewport.address;
  const toggle = (keys, text, name) => {
    const { classList } = surface.svg;
    actions.add("tools", { keys, text, on: () => classList.contains(name), run: () => (classList.toggle(name), surface.decorate()) });
  };
  actions.add("tools", { keys: ["z"], text: "Fit", when, run: () => surface.toggleView() });
  actions.add("tools", { keys: ["+"], text: "In", when, repeats: true, run: () => surface.magnify(1.5) });
  actions.add("tools", { keys: ["-"], text: "Out", when, repeats: true, run: () => surface.magnify(1 / 1.5) });
  toggle(["v"], hasMasks ? "Hide the mask" : "Hide boxes", "bare");
  if (hasMasks) toggle(["f"], "No fill", "unfilled");
  const sliders = ["Brightness", "Contrast"].map((name) => {
    const slider = element("input", { type: "range", min: -1.5, max: 1.5, step: 0.1, value: 0, id: name.toLowerCase() });
    slider.addEventListener("input", () => surface.viewport.adjust(...sliders.map(({ value }) => 2 ** value)));
    slider.addEventListener("pointerup", () => slider.blur());
    byId("tools").append(element("label", {}, name, slider));
    return slider;
  });
}
