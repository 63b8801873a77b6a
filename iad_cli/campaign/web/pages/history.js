// The strip of earlier pictures, and what the page shows of one.

import { element } from "./dom.js";

const OUTCOMES = { skipped: "You skipped this.", absent: "You said that there is none." };

export class Strip {
  buttons = new Map();

  // `open` gets the position of the picture that is chosen, or undefined for the open question.
  constructor(bar, open) {
    Object.assign(this, { bar, open, now: this.button(undefined, open, "Now") });
  }

  button(position, open, content) {
    const button = element("button", { type: "button" }, content);
    button.addEventListener("click", (event) => (event.detail && button.blur(), open(position)));
    return button;
  }

  show({ history = [], pictures, unit }, position) {
    const addresses = history.map((each) => `${pictures}/${each}?small=true&of=${unit}`);
    const make = (src, index) => this.button(history[index], this.open, element("img", { loading: "lazy", src, alt: "An earlier picture", onerror: () => this.buttons.delete(src) }));
    if (String(addresses) !== String([...this.buttons.keys()]) || !this.now.isConnected) {
      this.buttons = new Map(addresses.map((address, index) => [address, this.buttons.get(address) ?? make(address, index)]));
      this.bar.replaceChildren(this.now, ...this.buttons.values());
    }
    const current = this.bar.children[history.indexOf(position) + 1];
    if (current.ariaCurrent) return;
    for (const button of this.bar.children) button.ariaCurrent = button === current ? "true" : null;
    current.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

// It has the form of a question's module.
export const earlier = {
  prompt({ image, outcome, has_result, editable, locked, classes }) {
    const what = OUTCOMES[outcome] ?? (classes || has_result ? "" : "You kept nothing here.");
    const advice = editable && classes ? "Edit its boxes, or add one: {class}" : classes ? "" : "Class: {class}";
    return ["Earlier: ", image, `. ${what} ${locked ?? ""} `, advice];
  },
  shapes: ({ view }) => ({ asked: view.outline?.length ? { outline: view.outline } : null, pick: view.classes ? null : view.boxed_ids?.[0] }),
  buttons: [
    { key: "a", slot: 2, text: ({ view }) => (view.outcome === "skipped" ? "Resume" : "Ask again"), when: ({ view }) => view.can_reopen, run: (page) => page.send(`history/${page.view.position}/reopen`) },
    { key: "escape", slot: 1, text: "Back to work", run: (page) => page.open() },
  ],
  mode: ({ view }) => view.editable && view.classes && "draw",
  onDraw: (page, box) => page.send(`history/${page.view.position}/add`, { box, class: page.currentClass }, { stays: true }),
};
