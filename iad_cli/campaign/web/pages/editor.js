// The owner opens an image of the gallery, and edits it, approves it or sends it back.

import { Actions, EARLIER, LATER, REDO, UNDO, addViewMenu } from "./actions.js";
import { choiceOf } from "./cards.js";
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

  constructor({ whole_images: hasObjects, has_masks: hasMasks, classes }, Masking) {
    const dialog = byId("editor");
    const surface = (this.surface = new Surface(byId("stage")));
    const choose = (name) => (this.classes.choose(name), this.editing.relabel(name), this.update());
    Object.assign(this, { dialog, classes: new Classes(byId("classes"), classes, hasObjects ? choose : null) });
    const actions = (this.actions = new Actions((key) => this.classes.press(key), () => dialog.open && this.shown));
    const save = ({ item, id }, box, name) => this.step({ action: "mend", box, class: name }, { item, target: id });
    this.mayDraw = () => hasObjects || (!hasMasks && !this.card.number && this.shown.bare.includes(this.card.item));
    if (Masking) this.masking = new Masking(this);
    this.editing = new Editing(surface, actions, { save, mayDraw: this.mayDraw, changed: () => this.update() });
    const add = (bar, slot, keys, text, when, run) => actions.add(bar, { slot, keys, text, run, when: () => !this.masking?.isActive && when() });
    const isSingle = () => this.choice.target;
    const isAnswered = () => (isSingle() && !hasMasks) || this.shown.answered.some((item) => (this.choice.item ?? item) === item);
    const mayApprove = () => isSingle() || !(this.shown.is_skipped || (hasMasks && this.choice.item !== null) || (this.card.is_one && !surface.picked));
    const one = hasMasks ? "mask" : "box";

    add("actions", 1, ["1"], () => (isSingle() ? `This ${one} is right` : "All is right"), mayApprove, () => this.step({ action: "approve" }, this.choice, 1));
    add("actions", 2, ["0"], () => (isSingle() ? `Send this ${one} back` : "Send back"), () => isAnswered() && (surface.picked || !this.card.is_one), () => this.step({ action: "send back" }, this.choice, 1));
    add("actions", 3, EARLIER, "Previous", () => this.place > 0, () => this.go(this.place - 1));
    add("actions", 4, LATER, "Next", () => this.place + 1 < this.cards.length, () => this.go(this.place + 1));
    add("tools", 0, ["n"], "Nothing is missing", () => this.shown.is_skipped, () => this.step({ action: "finish" }, {}, 1));
    add("steps-bar", 1, UNDO, "Undo", () => this.made.length, () => this.undo(this.made, this.undone, "Undone."));
    add("steps-bar", 2, REDO, "Redo", () => this.undone.length, () => this.undo(this.undone, this.made, "Redone."));
    add("steps-bar", 3, ["escape"], "Close", () => true, () => dialog.close());
    addViewMenu(actions, surface, hasMasks);

    surface.addEventListener("draw", ({ detail: { box } }) => this.step({ action: "mend", box, class: this.classes.current }, { item: this.card.item }));
    surface.addEventListener("refuse", ({ detail: { why } }) => warn(why));
  }

  // A verdict on a crop is about the picked box. One on a whole image is about all of it.
  get choice() {
    const { picked } = this.surface;
    return this.card.is_one && picked ? { item: picked.item, target: Math.max(picked.id, 0) } : choiceOf(this.card);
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
    this.editing.isSelecting = !reply.is_skipped && !reply.bare.includes(this.card.item);
    await this.show(reply, false);
    const isMeant = ({ id, item }) => (this.masking ? item === this.card.item : id === this.card.number);
    this.surface.pick(this.card.is_one ? reply.results.find(isMeant)?.id : null);
    this.update();
    const { picked, viewport } = this.surface;
    if (picked) viewport.look((this.surface.focus = surroundings(picked.box, reply.size)));
  }

  // After a verdict, the next card comes up.
  step(body, choice, onward = 0) {
    return this.exchange(async () => {
      const chosen = [{ ...choice, image: this.card.index }];
      const { ok, reply } = await deliver("steps", { request: requestId(), ...body, chosen }, warn);
      if (!ok) return warn(reply.detail);
      this.made.push({ number: reply.step, place: this.place });
      this.undone = [];
      byId("hint").textContent = `${reply.text} Undo reverses that.`;
      if (reply.withdrawn > this.shown.withdrawn) warn("A certificate rested on that. It is withdrawn, and its auto-accepted boxes are asked about.");
      await (onward && this.place + 1 < this.cards.length ? this.visit(this.place + 1) : this.show(reply, true));
    }, body.action === "mend");
  }

  // A redo is the undoing of an undo.
  undo(from, to, said) {
    return this.exchange(async () => {
      const { number, place } = from.pop();
      const { ok, reply } = await deliver(`steps/${number}/undo`, { request: requestId() }, warn);
      byId("hint").textContent = ok ? said : reply.detail;
      if (ok) to.push({ number: reply[0].number, place });
      await this.visit(place);
    });
  }

  async show(shown, keepView) {
    const looks = ({ name, annotator, outline, offer }) => ({ label: name, colour: this.classes.colour(name), dashed: !annotator, isFixed: Boolean(outline ?? offer), isPermanent: Boolean(offer) });
    const boxes = (this.boxes = shown.results.map((each) => ({ ...each, ...looks(each) })));
    const edited = this.masking?.isActive && this.masking.view.item;
    if (this.masking) this.masking.state = {};
    if (!(await this.surface.show({ picture: `photos/${shown.index}`, size: shown.size, boxes, keepView }))) warn(`${shown.image} cannot be shown.`);
    if (keepView && Number.isInteger(edited)) this.surface.pick(boxes.find(({ item }) => item === edited)?.id);
    this.shown = shown;
    this.update();
  }

  update() {
    const { picked } = this.surface;
    const state = this.shown.is_skipped ? " (skipped, and in no export until you say that nothing is missing)" : this.shown.open ? " (not finished)" : "";
    byId("prompt").textContent = this.masking?.isActive ? this.masking.prompt : this.shown.image + state;
    byId("detail").textContent = picked ? [picked.name, picked.source, picked.annotator].filter(Boolean).join(" · ") : `${this.place + 1} of ${this.cards.length}`;
    this.surface.mode = this.masking?.mode || (!this.editing.isSelecting && this.mayDraw() ? "draw" : "look");
    this.classes.mark((this.editing.isSelecting && picked?.name) || this.classes.current);
    this.surface.aim(this.surface.pointer);
    this.actions.refresh();
  }
}
