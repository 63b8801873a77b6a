// Editing boxes, which is the same on every page: pick, move, resize, relabel and delete.

import { clamp } from "./dom.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const STRIDE = 20; // the crosshair's step with Shift

export const isSaved = ({ id }) => typeof id === "number";

export class Editing {
  isSelecting = false; // whether clicks pick boxes where they could draw

  // `save(target, box, name)` gets each edit; with no box, the target is deleted. `mayDraw` tells
  // whether boxes can be drawn now. `changed` is called when the buttons may have to change.
  constructor(surface, actions, { save, mayDraw, changed }) {
    Object.assign(this, { surface, save });
    const isFree = () => !surface.locked && !surface.press;
    const toggle = () => ((this.isSelecting = !this.isSelecting), this.reset());
    actions.add("tools", { keys: ["e"], text: () => (this.isSelecting ? "Draw" : "Select"), when: mayDraw, run: toggle });
    const mayDelete = () => this.target && !this.target.isPermanent;
    actions.add("tools", { keys: ["delete"], text: () => (this.target?.isCrossed ? "Restore" : "Delete"), when: mayDelete, shown: () => surface.picked && mayDelete(), run: () => isFree() && this.edit(this.target, null) });
    actions.add(null, { keys: ["escape"], when: () => surface.points.length || surface.isChosen, run: () => this.reset() });
    actions.add(null, { keys: ["tab"], repeats: true, when: (event) => event?.target.matches("body, dialog") && this.following(event), run: (event) => this.pick(this.following(event)) });
    actions.add(null, { keys: Object.keys(ARROWS), repeats: true, when: () => isFree() && (surface.picked || surface.mode !== "look"), run: (event) => this.step(ARROWS[event.key.toLowerCase()], event.shiftKey) });
    actions.add(null, { keys: [" "], when: () => isFree() && surface.isKeyed && surface.mode !== "look", run: (event) => surface.click(surface.pointer, event.shiftKey) });
    addEventListener("keyup", () => {
      const { nudged } = surface;
      surface.nudged = null;
      if (nudged && surface.picked) surface.moveTo(nudged, true);
    });
    surface.addEventListener("move", ({ detail: { box, byKey } }) => this.edit(surface.picked, box, undefined, byKey));
    surface.addEventListener("pick", changed);
    surface.addEventListener("points", changed);
  }

  // As in other editors, keys act on the box under the pointer too. A saved box has to be picked.
  get target() {
    const { picked, hovered, pointer, hasAimed } = this.surface;
    if (hovered?.id == null || isSaved(hovered)) return picked;
    return picked && (!hasAimed || this.surface.boxesAt(pointer, [picked]).length) ? picked : hovered;
  }

  // Where boxes are drawn, an edited one is let go, so that the next gesture or key is not for it.
  edit(target, box, name, byKey = false) {
    const { surface } = this;
    if (!box || (surface.mode === "draw" && isSaved(target) && !byKey)) surface.pick(null);
    this.save(target, box, name ?? target.name);
  }

  // Returns whether there was a box to give the class to.
  relabel(name) {
    if (!this.target) return false;
    if (!this.surface.locked) this.edit(this.target, this.target.box, name);
    return true;
  }

  reset() {
    this.surface.pick(null);
    this.surface.setPoints([]);
  }

  // After the last box, Tab goes on to the buttons.
  following({ shiftKey }) {
    const { editable, picked } = this.surface;
    const place = editable.indexOf(picked);
    return editable[shiftKey ? (picked ? place : editable.length) - 1 : place + 1];
  }

  pick({ id, box }) {
    const { surface } = this;
    const [[x0, y0, x1, y1], [width, height]] = [surface.viewport.boxOnScreen(box), surface.viewport.room];
    if (x0 < 0 || y0 < 0 || x1 > width || y1 > height) surface.viewport.look([0, 0, ...surface.viewport.size]);
    surface.hasAimed = false;
    surface.pick(id, true);
    surface.send("pick", { isClick: false });
  }

  // An arrow moves the picked box, or with Shift its right or lower edge. With none, it moves a crosshair.
  step(direction, hasShift) {
    const { surface } = this;
    const { room, transform } = surface.viewport;
    if (surface.picked?.isFixed) return;
    if (surface.picked) {
      const shift = direction.map((value) => value * Math.max(1, 1 / transform.k));
      surface.nudged = surface.shifted(surface.nudged ?? surface.picked.box, hasShift ? [2, 3] : [null, null], shift);
      return surface.decorate();
    }
    const from = surface.pointer ?? room.map((side) => Math.round(side / 2));
    surface.isKeyed = true;
    surface.aim(from.map((value, axis) => clamp(value + direction[axis] * (hasShift ? STRIDE : 1), 0, room[axis])));
  }
}
