// The owner opens an image of the gallery, and edits it, approves it or sends it back.

import { Actions, addViewTools } from "./actions.js";
import { Classes } from "./classes.js";
import { byId } from "./dom.js";
import { ask, deliver, requestId } from "./outbox.js";
import { Surface } from "./surface.js";
import { surroundings } from "./viewport.js";

const SETTLE_MS = 350;
const warn = (text) => (byId("notice").textContent = text);

export class Editor {
  isBusy = true;
  made = []; // the steps that were taken since it was opened

  constructor({ whole_images: hasObjects, has_masks: hasMasks, classes }) {
    const dialog = byId("editor");
    const surface = (this.surface = new Surface(byId("stage")));
    const edit = ({ item, id, name }, box, newName = name) => this.step({ action: "mend", item, target: id, box, class: newName }, box && id);
    const choose = (name) => {
      this.classes.current = name;
      if (surface.picked) edit(surface.picked, surface.picked.box, name);
      this.update();
    };
    Object.assign(this, { dialog, classes: new Classes(byId("classes"), classes, hasObjects ? choose : null) });
    const actions = (this.actions = new Actions((key) => dialog.open && this.classes.press(key)));
    const add = (bar, keys, text, when, run, on) => actions.add(bar, { keys, text, run, on, when: () => dialog.open && this.shown && when() });
    const scope = () => (hasObjects ? undefined : (surface.picked?.item ?? (this.card.is_one || !this.card.number ? this.card.item : undefined)));
    const isAnswered = () => (scope() === undefined ? this.shown.answered.length : this.shown.answered.includes(scope()));

    add("actions", ["1"], "Looks right", () => true, () => this.step({ action: "approve", item: scope() }, null, 1));
    add("actions", ["0"], "Send back", isAnswered, () => this.step({ action: "send back", item: scope() }, null, 1));
    add("actions", ["delete"], hasMasks ? "Discard" : "Delete the box", () => surface.picked, () => edit(surface.picked, null));
    add("actions", ["u"], "Undo", () => this.made.length, () => this.undo());
    add("actions", ["arrowleft"], "Previous", () => this.place > 0, () => this.go(this.place - 1));
    add("actions", ["arrowright"], "Next", () => this.place + 1 < this.cards.length, () => this.go(this.place + 1));
    add("actions", ["escape"], "Close", () => true, () => dialog.close());
    if (hasObjects) {
      const toggle = () => ((surface.mode = surface.mode === "draw" ? "look" : "draw"), surface.pick(null), this.update());
      add("tools", ["d"], "Draw a box", () => true, toggle, () => surface.mode === "draw");
    }
    addViewTools(actions, surface, hasMasks);

    surface.addEventListener("move", ({ detail: { box } }) => edit(surface.picked, box));
    surface.addEventListener("draw", ({ detail: { box } }) => this.step({ action: "mend", box, class: this.classes.current }));
    surface.addEventListener("pick", () => this.update());
    surface.addEventListener("refuse", ({ detail: { why } }) => warn(why));
  }

  open(cards, place) {
    if (this.dialog.open) return;
    Object.assign(this, { cards, made: [], isBusy: false, shown: null });
    this.dialog.showModal();
    document.activeElement.blur();
    this.go(place);
  }

  async exchange(act) {
    if (this.isBusy) return;
    this.isBusy = this.surface.locked = true;
    delete this.dialog.dataset.ready;
    warn("");
    await act();
    await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
    this.isBusy = this.surface.locked = false;
    this.dialog.dataset.ready = true;
  }

  go(place) {
    byId("hint").textContent = "";
    return this.exchange(() => this.visit(place));
  }

  async visit(place) {
    Object.assign(this, { place, card: this.cards[place] });
    const { ok, reply } = await ask(`images/${this.card.index}`, null, warn);
    if (!ok) return warn(reply.detail);
    await this.show(reply, this.card.is_one ? this.card.number : null, false);
    const { picked, viewport } = this.surface;
    if (picked) viewport.look((this.surface.focus = surroundings(picked.box, reply.size)));
  }

  // After a verdict, the next card comes up.
  step(body, pick = null, onward = 0) {
    return this.exchange(async () => {
      const { ok, reply } = await deliver(`images/${this.card.index}`, { request: requestId(), ...body }, warn);
      if (!ok) return warn(reply.detail);
      this.made.push({ numbers: reply.steps, place: this.place });
      const done = { approve: "Approved", "send back": "Sent back", mend: "Edited" }[body.action];
      byId("hint").textContent = `${done} ${reply.image}. Undo (u) reverses that.`;
      if (reply.withdrawn > this.shown.withdrawn) warn("A certificate rested on that. It is withdrawn, and its auto-accepted boxes are asked about.");
      await (onward && this.place + 1 < this.cards.length ? this.visit(this.place + 1) : this.show(reply, pick, true));
    });
  }

  undo() {
    return this.exchange(async () => {
      const { numbers, place } = this.made.pop();
      for (const number of numbers) {
        const { ok, reply } = await deliver(`steps/${number}/undo`, { request: requestId() }, warn);
        byId("hint").textContent = ok ? "Undone." : reply.detail;
      }
      await this.visit(place);
    });
  }

  async show(shown, pick, keepView) {
    const boxes = shown.results.map((each) => ({ ...each, label: each.name, colour: this.classes.colour(each.name), dashed: !each.annotator, isFixed: Boolean(each.outline) }));
    if (!(await this.surface.show({ picture: `photos/${shown.index}`, size: shown.size, boxes, keepView }))) warn(`${shown.image} cannot be shown.`);
    this.shown = shown;
    this.surface.pick(pick);
    this.update();
  }

  update() {
    const { picked } = this.surface;
    byId("prompt").textContent = this.shown.image + (this.shown.open ? " (not finished)" : "");
    byId("detail").textContent = picked ? [picked.name, picked.source, picked.annotator].filter(Boolean).join(" · ") : `${this.place + 1} of ${this.cards.length}`;
    this.classes.mark(picked?.name ?? this.classes.current);
    this.surface.aim(this.surface.pointer);
    this.actions.refresh();
  }
}
