// Selecting many cards of the gallery, to approve, relabel, delete or send back at once.

import { choiceOf } from "./cards.js";
import { byId, element } from "./dom.js";

export class Selection {
  cards = [];
  ticks = [];

  // `act` gets the action with any class, and what was chosen.
  constructor(classes, act) {
    const run = (fields) => act({ ...fields, chosen: this.chosen.map(choiceOf) });
    this.buttons = [...document.querySelectorAll("#selection button")];
    for (const button of this.buttons) button.onclick = () => run({ action: button.dataset.action });
    byId("relabel")?.addEventListener("change", ({ target }) => {
      const { name } = classes[target.value];
      target.value = "";
      run({ action: "relabel", class: name });
    });
    byId("all").onchange = ({ target }) => this.tick(this.ticks, target.checked);
  }

  get chosen() {
    return this.cards.filter((_, place) => this.ticks[place].checked);
  }

  // Returns a check box for each card. With Shift, a click reaches back to the last one.
  offer(cards) {
    let last;
    const click = (place, { shiftKey, target }) => {
      const other = shiftKey ? (last ?? place) : place;
      this.tick(this.ticks.slice(Math.min(place, other), Math.max(place, other) + 1), target.checked);
      last = place;
    };
    this.cards = cards;
    this.ticks = cards.map((_, place) => element("input", { type: "checkbox", ariaLabel: "Select", onclick: (event) => click(place, event) }));
    this.tick([]);
    return this.ticks.map((tick) => element("label", { className: "tick" }, tick));
  }

  tick(ticks, checked) {
    for (const each of ticks) each.checked = checked;
    const { chosen } = this;
    const areSingle = chosen.every((card) => choiceOf(card).target);
    byId("selected").textContent = chosen.length ? `${chosen.length} selected` : "Select all";
    byId("all").checked = chosen.length > 0 && chosen.length === this.cards.length;
    for (const control of [...this.buttons, byId("relabel")].filter(Boolean)) {
      control.disabled = !chosen.length || !(areSingle || ["approve", "send back"].includes(control.dataset.action));
    }
  }
}
