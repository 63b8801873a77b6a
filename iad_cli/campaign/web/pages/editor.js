// The owner opens an image of the gallery, and edits it, approves it or sends it back.

import { Actions, EARLIER, LATER, REDO, UNDO, addViewMenu } from "./actions.js";
import { Classes } from "./classes.js";
import { byId } from "./dom.js";
import { Editing } from "./editing.js";
import { ask, deliver, requestId } from "./outbox.js";
import { Surface } from "./surface.js";
import { surroundings } from "./viewport.js";

const SETTLE_MS = 350;
const warn = (text) => (byId("notice").textContent = text);

export class Editor {
  isBusy = true;
  made = []; // the steps that were taken since it was opened
  undone = []; // the steps that undid some of those

  constructor({ whole_images: hasObjects, has_masks: hasMasks, classes }) {
    const dialog = byId("editor");
    const surface = (this.surface = new Surface(byId("stage")));
    const choose = (name) => (this.classes.choose(name), this.editing.relabel(name), this.update());
    Object.assign(this, { dialog, classes: new Classes(byId("classes"), classes, hasObjects ? choose : null) });
    const actions = (this.actions = new Actions((key) => this.classes.press(key), () => dialog.open && this.shown));
    const save = ({ item, id }, box, name) => this.step({ action: "mend", item, target: id, box, class: name });
    this.editing = new Editing(surface, actions, { save, mayDraw: () => hasObjects, changed: () => this.update() });
    const add = (bar, slot, keys, text, when, run) => actions.add(bar, { slot, keys, text, run, when });
    const scope = () => (hasObjects ? undefined : (surface.picked?.item ?? (this.card.is_one || !this.card.number ? this.card.item : undefined)));
    const isAnswered = () => (scope() === undefined ? this.shown.answered.length : this.shown.answered.includes(scope()));

    add("actions", 1, ["1"], "Looks right", () => true, () => this.step({ action: "approve", item: scope() }, 1));
    add("actions", 2, ["0"], "Send back", isAnswered, () => this.step({ action: "send back", item: scope() }, 1));
    add("actions", 3, EARLIER, "Previous", () => this.place > 0, () => this.go(this.place - 1));
    add("actions", 4, LATER, "Next", () => this.place + 1 < this.cards.length, () => this.go(this.place + 1));
    add("steps-bar", 1, UNDO, "Undo", () => this.made.length, () => this.undo(this.made, this.undone, "Undone."));
    add("steps-bar", 2, REDO, "Redo", () => this.undone.length, () => this.undo(this.undone, this.made, "Redone."));
    add("steps-bar", 3, ["escape"], "Close", () => true, () => dialog.close());
    addViewMenu(actions, surface, hasMasks);

    surface.addEventListener("draw", ({ detail: { box } }) => this.step({ action: "mend", box, class: this.classes.current }));
    surface.addEventListener("refuse", ({ detail: { why } }) => warn(why));
  }

  open(cards, place) {
    if (this.dialog.open) return;
    Object.assign(this, { cards, made: [], undone: [], isBusy: false, shown: null });
    this.dialog.showModal();
    document.activeElement.blur();
    this.go(place);
  }

  // A press soon after another card has come up was meant for the last one.
  async exchange(act, isEdit = false) {
    if (this.isBusy) return;
    this.isBusy = this.surface.locked = true;
    delete this.dialog.dataset.ready;
    warn("");
    await act();
    if (!isEdit) await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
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
    this.editing.isSelecting = true;
    await this.show(reply, false);
    this.surface.pick(this.card.is_one ? this.card.number : null);
    this.update();
    const { picked, viewport } = this.surface;
    if (picked) viewport.look((this.surface.focus = surroundings(picked.box, reply.size)));
  }

  // After a verdict, the next card comes up.
  step(body, onward = 0) {
    return this.exchange(async () => {
      const { ok, reply } = await deliver(`images/${this.card.index}`, { request: requestId(), ...body }, warn);
      if (!ok) return warn(reply.detail);
      this.made.push({ numbers: reply.steps, place: this.place });
      this.undone = [];
      const done = { approve: "Approved", "send back": "Sent back", mend: "Edited" }[body.action];
      byId("hint").textContent = `${done} ${reply.image}. Undo reverses that.`;
      if (reply.withdrawn > this.shown.withdrawn) warn("A certificate rested on that. It is withdrawn, and its auto-accepted boxes are asked about.");
      await (onward && this.place + 1 < this.cards.length ? this.visit(this.place + 1) : this.show(reply, true));
    }, body.action === "mend");
  }

  // A redo is the undoing of an undo.
  undo(from, to, said) {
    return this.exchange(async () => {
      const { numbers, place } = from.pop();
      for (const number of numbers) {
        const { ok, reply } = await deliver(`steps/${number}/undo`, { request: requestId() }, warn);
        byId("hint").textContent = ok ? said : reply.detail;
        if (ok) to.push({ numbers: [reply[0].number], place });
      }
      await this.visit(place);
    });
  }

  async show(shown, keepView) {
    const boxes = shown.results.map((each) => ({ ...each, label: each.name, colour: this.classes.colour(each.name), dashed: !each.annotator, isFixed: Boolean(each.outline) }));
    if (!(await this.surface.show({ picture: `photos/${shown.index}`, size: shown.size, boxes, keepView }))) warn(`${shown.image} cannot be shown.`);
    this.shown = shown;
    this.update();
  }

  update() {
    const { picked } = this.surface;
    byId("prompt").textContent = this.shown.image + (this.shown.open ? " (not finished)" : "");
    byId("detail").textContent = picked ? [picked.name, picked.source, picked.annotator].filter(Boolean).join(" · ") : `${this.place + 1} of ${this.cards.length}`;
    this.surface.mode = this.editing.isSelecting ? "look" : "draw";
    this.classes.mark((this.editing.isSelecting && picked?.name) || this.classes.current);
    this.surface.aim(this.surface.pointer);
    this.actions.refresh();
  }
}
