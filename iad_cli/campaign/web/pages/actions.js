// Buttons, and the keys that press them.

import { byId, element } from "./dom.js";

const KEY_NAMES = { enter: "↵", escape: "Esc", delete: "Del" };
const SYNONYMS = { backspace: "delete", "=": "+", "?": "h" };
export const UNDO = ["u", "ctrl+z"];
export const REDO = ["j", "ctrl+y", "ctrl+shift+z"];
export const EARLIER = ["b", "pageup"];
export const LATER = ["l", "pagedown"];

// A digit or a letter counts by its place on the keyboard where the layout gives another sign.
function keyOf({ key, code, ctrlKey, metaKey, shiftKey }) {
  const placed = /^(?:Digit|Numpad|Key)(.)$/.exec(code)?.[1].toLowerCase();
  const lower = key.toLowerCase();
  const isDigit = /^\d$/.test(placed) && key.length === 1 && key !== "/";
  const plain = isDigit || (placed && !/^[ -~]+$/.test(key)) ? placed : (SYNONYMS[lower] ?? lower);
  return ctrlKey || metaKey ? `ctrl+${shiftKey ? "shift+" : ""}${plain}` : plain;
}

export class Actions {
  all = [];

  // `otherKey` gets the keys that no action has. Nothing can be done unless `isActive` says so.
  constructor(otherKey, isActive = () => true) {
    this.isActive = isActive;
    addEventListener("keydown", (event) => {
      const isElsewhere = event.target.matches?.("input:not([type=range]), select") || document.querySelector("dialog[open]:not(.working)");
      const isNative = /^(Enter| |Arrow.*)$/.test(event.key) && event.target.matches?.("button, a, summary, input");
      if (isElsewhere || isNative || event.altKey || !isActive()) return;
      const key = keyOf(event);
      const action = this.all.find((each) => each.keys.includes(key) && each.when(event));
      if (action || key === " ") event.preventDefault();
      if (event.repeat && !action?.repeats) return;
      if (action) this.run(action, event);
      else if (otherKey(key)) event.preventDefault();
    });
  }

  // `text` may be a function. `when` says whether it can be done, and `on` whether it is in force.
  // Its button is `shown` only then, in a `slot` of its own, so that no other moves into its place.
  // With no `bar`, it has no button.
  add(bar, { keys, text, run, when = () => true, on, repeats = false, shown = when, slot }) {
    const action = { keys, text, run, when, on, repeats, shown };
    this.all.push(action);
    if (!bar) return;
    const label = element("span");
    const button = element("button", { type: "button", hidden: true }, element("kbd", {}, KEY_NAMES[keys[0]] ?? keys[0]), " ", label);
    if (slot) button.style.gridArea = `1 / ${slot}`;
    button.addEventListener("click", (event) => {
      if (event.detail) button.blur(); // or Enter would press it again
      if (this.isActive() && when()) this.run(action);
    });
    byId(bar).append(button);
    Object.assign(action, { button, label });
  }

  run(action, event) {
    action.run(event);
    this.refresh();
  }

  refresh() {
    for (const { text, when, on, shown, button, label } of this.all.filter((each) => each.button && this.isActive())) {
      button.disabled = !when();
      button.hidden = !shown();
      if (button.hidden) continue;
      label.textContent = typeof text === "function" ? text() : text;
      if (on) button.setAttribute("aria-pressed", Boolean(on()));
    }
  }
}

// The menu of what changes the view, and no annotation.
export function addViewMenu(actions, surface, hasMasks) {
  const { stage, viewport, dragDraws } = surface;
  const add = (key, text, run, more) => actions.add("view", { keys: [key], text, run, when: () => viewport.address, ...more });
  const toggle = (key, text, name) => add(key, text, () => (stage.classList.toggle(name), surface.decorate()), { on: () => stage.classList.contains(name) });
  add("z", "Fit", () => surface.toggleView());
  add("+", "Zoom in", () => viewport.magnify(1.5, surface.pointer ?? undefined), { repeats: true });
  add("-", "Zoom out", () => viewport.magnify(1 / 1.5, surface.pointer ?? undefined), { repeats: true });
  toggle("v", hasMasks ? "Hide the mask" : "Hide boxes", "bare");
  if (hasMasks) toggle("f", "No fill", "unfilled");
  else add("m", "Drag draws", () => (dragDraws[surface.pointerType] = !dragDraws[surface.pointerType]), { on: () => dragDraws[surface.pointerType] });
  const sliders = ["Brightness", "Contrast"].map((name) => {
    const slider = element("input", { type: "range", min: -1.5, max: 1.5, step: 0.1, value: 0, id: name.toLowerCase() });
    slider.addEventListener("input", () => viewport.adjust(...sliders.map(({ value }) => 2 ** value)));
    slider.addEventListener("pointerup", () => slider.blur());
    byId("view").append(element("label", {}, name, slider));
    return slider;
  });
  const menu = byId("view").closest("details");
  menu.addEventListener("click", (event) => event.detail && event.target.matches("summary") && event.target.blur());
  stage.addEventListener("pointerdown", () => ((menu.open = false), actions.refresh()));
}
