// The drawing surface: a picture with boxes or masks on it, and the gestures that draw and edit.

import { clamp, enclose, shape } from "./dom.js";
import { BRUSH, paintOverlay, paintShapes } from "./painting.js";
import { Viewport, surroundings, whole } from "./viewport.js";

const SLOP = { mouse: 6, pen: 8, touch: 12 }; // a press that moves less is a click
const REACH = { mouse: 8, pen: 12, touch: 16 }; // a press this near an edge takes it, or less for a small box
const DOUBLE_MS = 400;
const CURSORS = { "0,1": "nwse", "2,3": "nwse", "2,1": "nesw", "0,3": "nesw", "0,": "ew", "2,": "ew", ",1": "ns", ",3": "ns" };

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const area = ([x0, y0, x1, y1]) => (x1 - x0) * (y1 - y0);
const isBox = ([x0, y0, x1, y1]) => x1 - x0 >= 1 && y1 - y0 >= 1;

// It sends the events `draw` (a box), `points` (the extreme points so far), `move` (a box for the
// picked one), `pick`, `point`, `stroke` and `refuse` (why).
export class Surface extends EventTarget {
  mode = "look"; // or "draw", where clicks are extreme points; "point", where each is sent on; or "brush"
  locked = true;
  dragDraws = { mouse: true, pen: true, touch: false };
  pointerType = matchMedia("(pointer: coarse)").matches ? "touch" : "mouse";
  boxes = [];
  points = [];
  marks = []; // clicks that edit a mask
  fingers = new Set();
  isKeyed = false; // whether the arrow keys have moved the pointer last
  hasAimed = false; // whether the pointer has moved since Tab picked a box

  constructor(stage) {
    super();
    this.stage = stage;
    this.viewport = new Viewport(stage, () => this.press?.does === "pan", () => this.decorate());
    this.shapes = shape(this.viewport.world, "g", { class: "shapes" });
    this.overlay = shape(stage, "svg", { class: "overlay" });
    stage.addEventListener("pointerdown", (event) => this.down(event));
    stage.addEventListener("pointermove", (event) => this.move(event));
    stage.addEventListener("pointerleave", () => this.aim(null));
    stage.addEventListener("contextmenu", (event) => event.preventDefault());
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, (event) => this.up(event));
    for (const type of ["keydown", "keyup", "blur"]) {
      addEventListener(type, ({ key }) => (key === " " || type === "blur") && (this.holdsSpace = type === "keydown"));
    }
  }

  // What is `asked` has a box or an outline. It and each of the `boxes` can be edited if it has an
  // `id`, within its `bounds` if it has any. With `keepView`, what was picked stays so.
  async show({ picture, size, tiles, boxes = [], asked = null, marks = [], keepView = false }) {
    const before = this.viewport.address;
    const loaded = await this.viewport.show(picture, size, tiles);
    const stays = keepView && before === this.viewport.address;
    Object.assign(this, { points: [], press: null, nudged: null, picked: stays ? this.picked : null });
    const shown = asked && (asked.box ?? enclose([...asked.outline.flat(), ...boxes.flatMap(({ box }) => [box, box.slice(2)])]));
    this.focus = loaded && shown && surroundings(shown, size);
    if (loaded && !stays) this.viewport.look(this.focus || whole(size));
    if (!stays) this.stage.classList.remove("bare");
    this.render(loaded ? { boxes, asked, marks } : {});
    return loaded;
  }

  render({ boxes = [], asked = null, marks = [] }) {
    Object.assign(this, { boxes, asked, marks });
    paintShapes(this.shapes, boxes, asked);
    this.pick(this.picked?.id, this.isChosen);
  }

  decorate() {
    paintOverlay(this.overlay, this);
  }

  // What is asked about gives way to the whole image, and the other way round.
  toggleView() {
    const all = whole(this.viewport.size);
    this.viewport.look(this.focus && String(this.viewport.fitted) === String(all) ? this.focus : all);
  }

  get editable() {
    return [this.asked, ...this.boxes].filter((each) => each?.id != null);
  }

  get hovered() {
    return this.pointer && this.mode === "look" && !this.isKeyed ? this.boxesAt(this.pointer, this.boxes)[0] : null;
  }

  // A box `isChosen` if the person has picked it, and not the page.
  pick(id, isChosen = false) {
    this.picked = this.editable.find((each) => each.id === id) ?? null;
    this.isChosen = isChosen && Boolean(this.picked);
    this.decorate();
  }

  setPoints(points) {
    this.points = points;
    this.decorate();
    this.send("points", { points });
  }

  // The smallest comes first, so that a box within another can be picked.
  boxesAt(screenPoint, among) {
    const [x, y] = this.viewport.transform.invert(screenPoint);
    const near = SLOP[this.pointerType] / this.viewport.transform.k;
    const holds = ({ box, bounds: [x0, y0, x1, y1] = box }) => x > x0 - near && y > y0 - near && x < x1 + near && y < y1 + near;
    return among.filter(holds).sort((a, b) => (a.id == null) - (b.id == null) || area(a.box) - area(b.box));
  }

  // Returns the edge of the picked box that a press takes on each axis. With none, it takes the box.
  grip(screenPoint) {
    if (!this.picked || this.picked.isFixed || this.stage.classList.contains("bare")) return null;
    const box = this.viewport.boxOnScreen(this.picked.box);
    const reach = clamp(Math.min(box[2] - box[0], box[3] - box[1]) / 3, 5, REACH[this.pointerType]);
    if (screenPoint.some((value, axis) => value < box[axis] - reach || value > box[axis + 2] + reach)) return null;
    return screenPoint.map((value, axis) => {
      const side = value < (box[axis] + box[axis + 2]) / 2 ? axis : axis + 2;
      return Math.abs(value - box[side]) <= reach ? side : null;
    });
  }

  // Returns a box with some `sides`, or with none all of it, shifted within the picked one's bounds.
  shifted(box, sides, shift) {
    const [moved, bounds] = [[...box], this.picked.bounds ?? [0, 0, ...this.viewport.size]];
    const isWhole = sides.every((side) => side === null);
    for (const axis of [0, 1]) {
      const own = isWhole ? [axis, axis + 2] : [sides[axis]].filter((side) => side !== null);
      const [low, high] = [Math.min(bounds[axis] - box[own[0]], 0), Math.max(bounds[axis + 2] - box[own.at(-1)], 0)];
      for (const side of own) moved[side] += clamp(shift[axis], low, high);
    }
    return enclose([moved.slice(0, 2), moved.slice(2)]);
  }

  down(event) {
    if (event.pointerType === "touch" && this.press?.type === "pen") return; // a resting hand
    if (event.isPrimary) this.fingers.clear();
    this.fingers.add(event.pointerId);
    if (this.fingers.size > 1) return this.cancel(); // a pinch is no click
    const type = (this.pointerType = event.pointerType in SLOP ? event.pointerType : "mouse");
    const start = this.viewport.onScreen(event);
    const button = event.button || (event.ctrlKey ? 2 : 0); // a Mac's right click
    const press = { id: event.pointerId, type, start, button, does: "pan", origin: this.viewport.inImage(start) };
    Object.assign(this, { press, isKeyed: false });
    if (this.locked || this.holdsSpace) return;
    press.sides = button ? null : this.grip(start);
    if (this.mode === "brush" && button !== 1) Object.assign(press, { does: "brush", points: [press.origin] });
    else if (press.sides && (this.isChosen || type !== "touch" || press.sides.some((side) => side !== null))) press.does = "edit";
    else if (this.mode === "draw" && !button && this.dragDraws[type] && !this.points.length) press.does = "draw";
    if (press.does !== "pan") this.stage.setPointerCapture(event.pointerId);
  }

  move(event) {
    const [press, here] = [this.press, this.viewport.onScreen(event)];
    if (press?.id === event.pointerId) {
      // An edge follows a mouse at once, unless the press may be meant as an extreme point.
      const isExact = press.does === "edit" && this.mode === "look" && press.type !== "touch" && press.sides.some((side) => side !== null);
      press.hasMoved ||= distance(here, press.start) > (isExact ? 1 : SLOP[press.type]);
      const [point, { k }] = [this.viewport.inImage(here), this.viewport.transform];
      if (press.does === "brush" && distance(point, press.points.at(-1)) * k > BRUSH / 4) press.points.push(point);
      if (press.hasMoved && press.does === "draw") press.box = enclose([press.origin, point]);
      if (press.hasMoved && press.does === "edit" && this.picked) {
        press.box = this.shifted(this.picked.box, press.sides, here.map((value, axis) => (value - press.start[axis]) / k));
      }
    }
    Object.assign(this, { isKeyed: false, hasAimed: true });
    this.aim(event.pointerType === "touch" ? null : here);
  }

  up(event) {
    this.fingers.delete(event.pointerId);
    const { press } = this;
    if (press?.id !== event.pointerId) return;
    this.cancel();
    if (this.locked || event.type === "pointercancel" || this.holdsSpace) return;
    const isOther = Boolean(press.button || event.shiftKey);
    if (press.hasMoved) this.lastClick = null; // two clicks with a drag between are no double click
    if (press.does === "brush") return this.paint(press.points, isOther);
    if (!press.hasMoved) return press.button === 1 || this.click(press.start, isOther);
    if (press.does === "edit" && press.box) this.moveTo(press.box);
    if (press.does !== "draw") return;
    const [x0, y0, x1, y1] = this.viewport.boxOnScreen(press.box);
    this.finish(press.box, Math.min(x1 - x0, y1 - y0) >= 3);
  }

  click(at, isOther) {
    const last = this.lastClick;
    this.lastClick = { at, time: performance.now() };
    if (last && this.lastClick.time - last.time < DOUBLE_MS && distance(at, last.at) < SLOP[this.pointerType] / 2) return;
    const point = this.viewport.inImage(at);
    if (this.mode === "point") return this.send("point", { point, isOther });
    if (this.mode === "brush") return this.paint([point], isOther);
    if (this.mode === "look" || isOther) {
      const here = this.boxesAt(at, this.editable);
      this.pick(here[(here.indexOf(this.isChosen ? this.picked : null) + 1) % here.length]?.id, true); // again for the next one
      return this.send("pick", { isClick: true });
    }
    this.pick(null);
    if (this.points.length < 3) return this.setPoints([...this.points, point]);
    if (!this.finish(enclose([...this.points, point]), true)) this.setPoints([]);
  }

  paint(points, isOther) {
    this.send("stroke", { points, radius: BRUSH / this.viewport.transform.k, isOther });
  }

  moveTo(box, byKey = false) {
    if (isBox(box) && String(box) !== String(this.picked.box)) this.send("move", { box, byKey });
  }

  finish(box, isMeant) {
    if (!(isMeant && isBox(box))) return this.send("refuse", { why: "That encloses next to nothing. Zoom in, and draw it again." });
    this.points = [];
    this.send("draw", { box });
    return true;
  }

  cancel() {
    this.press = null;
    this.decorate();
  }

  aim(pointer) {
    const sides = this.press?.sides ?? (pointer && this.grip(pointer));
    this.pointer = pointer;
    this.stage.dataset.mode = this.mode;
    this.stage.style.cursor = sides ? (CURSORS[sides] ? `${CURSORS[sides]}-resize` : "move") : "";
    this.decorate();
  }

  send(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
