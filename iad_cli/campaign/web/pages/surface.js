// The drawing surface: a picture with boxes or a mask on it, and the gestures that draw and edit.

import { enclose, extent, outlinePath, place, shape } from "./dom.js";
import { Viewport, surroundings, whole } from "./viewport.js";

const SLOP = { mouse: 6, pen: 8, touch: 12 }; // a press that moves less is a click
const REACH = { mouse: 8, pen: 12, touch: 22 }; // a press this near a handle takes it
const SHADOWED = 150; // more boxes than this get no dark edge, which would double the time to paint
const DOUBLE_MS = 400;
const HANDLES = [[0, 1], [2, 1], [0, 3], [2, 3], [0, null], [2, null], [null, 1], [null, 3]]; // the sides that each moves

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const area = ([x0, y0, x1, y1]) => (x1 - x0) * (y1 - y0);
const isBox = ([x0, y0, x1, y1]) => x1 - x0 >= 1 && y1 - y0 >= 1;

// It sends the events `draw` (a box), `move` (an id and a box), `pick`, `point` and `refuse` (why).
export class Surface extends EventTarget {
  mode = "look"; // or "draw", where clicks are extreme points; or "point", where each is sent on
  locked = true;
  dragDraws = { mouse: true, pen: true, touch: false };
  pointerType = matchMedia("(pointer: coarse)").matches ? "touch" : "mouse";
  boxes = [];
  points = [];
  marks = []; // clicks that edit a mask
  fingers = new Set();

  constructor(svg) {
    super();
    this.svg = svg;
    this.viewport = new Viewport(svg, () => this.press?.does === "pan", () => this.decorate());
    this.shapes = shape(this.viewport.world, "g", { class: "shapes" });
    this.overlay = shape(svg, "g");
    svg.addEventListener("pointerdown", (event) => this.down(event));
    svg.addEventListener("pointermove", (event) => this.move(event));
    svg.addEventListener("pointerleave", () => this.aim(null));
    svg.addEventListener("contextmenu", (event) => event.preventDefault());
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, (event) => this.up(event));
    for (const type of ["keydown", "keyup", "blur"]) {
      addEventListener(type, ({ key }) => (key === " " || type === "blur") && (this.holdsSpace = type === "keydown"));
    }
  }

  // Each of the `boxes` has an `id` if it can be edited. What is `asked` has a box or an outline.
  async show({ picture, size, boxes = [], asked = null, keepView = false }) {
    const isSame = picture === this.viewport.address;
    const loaded = await this.viewport.show(picture, size);
    Object.assign(this, { boxes: loaded ? boxes : [], asked: loaded ? asked : null, points: [], marks: [], picked: null, press: null });
    this.focus = this.asked && surroundings(asked.box ?? enclose([...asked.outline.flat(), ...boxes.flatMap(({ box }) => [box, box.slice(2)])]), size);
    if (loaded && !(keepView && isSame)) this.viewport.look(this.focus ?? whole(size));
    this.render();
    return loaded;
  }

  // What is asked about gives way to the whole image, and the other way round.
  toggleView() {
    const all = whole(this.viewport.size);
    this.viewport.look(this.focus && String(this.viewport.fitted) === String(all) ? this.focus : all);
  }

  magnify(factor) {
    this.viewport.magnify(factor, this.pointer ?? undefined);
  }

  pick(id) {
    this.picked = this.boxes.find((each) => id != null && each.id === id) ?? null;
    this.decorate();
  }

  undoPoint() {
    this.points.pop();
    this.decorate();
  }

  render() {
    this.shapes.replaceChildren();
    for (const { box, outline } of this.boxes.length > SHADOWED ? [] : this.boxes) {
      if (!outline) shape(this.shapes, "rect", { ...extent(box), class: "shadow" });
    }
    for (const { box, outline, colour, dashed } of this.boxes) {
      if (outline) shape(this.shapes, "path", { d: outlinePath(outline), stroke: colour, fill: colour, class: "mask" });
      else shape(this.shapes, "rect", { ...extent(box), stroke: colour, class: dashed ? "boxed unasked" : "boxed" });
    }
    for (const style of this.asked ? ["shadow", "asked"] : []) {
      if (this.asked.box) shape(this.shapes, "rect", { ...extent(this.asked.box), class: style });
      else shape(this.shapes, "path", { d: outlinePath(this.asked.outline), class: `${style} outline` });
    }
    this.decorate();
  }

  // Handles, names and clicks keep their size, so they are drawn in the screen's pixels.
  decorate() {
    const { overlay, press, pointer, viewport } = this;
    overlay.replaceChildren();
    if (!viewport.address) return;
    const onScreen = (box) => [...viewport.transform.apply(box.slice(0, 2)), ...viewport.transform.apply(box.slice(2))];
    const name = ({ label, box }) => {
      if (!label || !box || this.svg.classList.contains("bare")) return;
      const [x, y] = onScreen(box);
      shape(overlay, "text", { x: Math.max(x, 4), y: Math.max(y - 7, 16), class: "name" }).textContent = label;
    };
    if (pointer && this.mode === "draw") {
      shape(overlay, "path", { d: `M0 ${pointer[1]}H9999M${pointer[0]} 0V9999`, class: "cross" });
    }
    const hovered = pointer && this.mode === "look" && this.boxesAt(pointer)[0];
    for (const each of new Set([this.asked, this.picked, hovered])) if (each) name(each);
    const box = press?.box ?? this.picked?.box;
    if (box) shape(overlay, "rect", { ...extent(onScreen(box)), class: "picked" });
    for (const [x, y] of this.picked && !this.picked.isFixed && press?.does !== "draw" ? this.handles(box) : []) {
      shape(overlay, "rect", { x: x - 4, y: y - 4, width: 8, height: 8, class: "handle" });
    }
    for (const [cx, cy] of this.points.map((point) => viewport.transform.apply(point))) {
      shape(overlay, "circle", { cx, cy, r: 4, class: "click" });
    }
    for (const [x, y, isOn] of this.marks) {
      const [cx, cy] = viewport.transform.apply([x, y]);
      shape(overlay, "circle", { cx, cy, r: 5, class: isOn ? "click on" : "click" });
    }
  }

  handles(box) {
    const at = (side, axis) => (side === null ? (box[axis] + box[axis + 2]) / 2 : box[side]);
    return HANDLES.map((sides) => this.viewport.transform.apply(sides.map(at)));
  }

  // The smallest comes first, so that a box within another can be picked.
  boxesAt(screenPoint) {
    const [x, y] = this.viewport.transform.invert(screenPoint);
    const near = SLOP[this.pointerType] / this.viewport.transform.k;
    const holds = ({ box }) => x > box[0] - near && y > box[1] - near && x < box[2] + near && y < box[3] + near;
    return this.boxes.filter(holds).sort((a, b) => area(a.box) - area(b.box));
  }

  down(event) {
    if (event.pointerType === "touch" && this.press?.type === "pen") return; // a resting hand
    if (event.isPrimary) this.fingers.clear();
    this.fingers.add(event.pointerId);
    if (this.fingers.size > 1) return this.cancel(); // a pinch is no click
    const type = (this.pointerType = event.pointerType in SLOP ? event.pointerType : "mouse");
    const start = this.viewport.onScreen(event);
    const press = (this.press = { id: event.pointerId, type, start, does: "pan", button: event.button });
    if (this.locked || event.button || this.holdsSpace) return;
    const reach = this.picked && !this.picked.isFixed ? this.handles(this.picked.box).map((handle) => distance(handle, start)) : [];
    const nearest = Math.min(...reach);
    if (nearest <= REACH[type]) Object.assign(press, { does: "resize", sides: HANDLES[reach.indexOf(nearest)] });
    else if (this.mode === "draw" && this.dragDraws[type] && !this.points.length) press.does = "draw";
    press.origin = this.viewport.inImage(start);
    if (press.does !== "pan") this.svg.setPointerCapture(event.pointerId);
  }

  move(event) {
    const [press, here] = [this.press, this.viewport.onScreen(event)];
    if (press?.id === event.pointerId) {
      // A handle follows at once, unless the press may be meant as an extreme point.
      const slop = press.does === "resize" && this.mode === "look" ? 0 : SLOP[press.type];
      press.hasMoved ||= distance(here, press.start) > slop;
      const point = this.viewport.inImage(here);
      if (press.hasMoved && press.does === "draw") press.box = enclose([press.origin, point]);
      if (press.hasMoved && press.does === "resize") press.box = this.resized(press, here);
    }
    this.aim(event.pointerType === "touch" ? null : here);
  }

  resized({ sides, start }, here) {
    const { transform } = this.viewport;
    const box = [...this.picked.box];
    sides.forEach((side, axis) => {
      if (side === null) return;
      const moved = box[side] + (here[axis] - start[axis]) / transform.k;
      box[side] = Math.min(Math.max(moved, 0), this.viewport.size[axis]);
    });
    return enclose([box.slice(0, 2), box.slice(2)]);
  }

  up(event) {
    this.fingers.delete(event.pointerId);
    const { press } = this;
    if (press?.id !== event.pointerId) return;
    this.cancel();
    if (this.locked || event.type === "pointercancel" || this.holdsSpace) return;
    if (!press.hasMoved) return this.click(press, event);
    if (press.does === "resize" && isBox(press.box)) this.send("move", { id: this.picked.id, box: press.box });
    if (press.does !== "draw") return;
    const [x0, y0, x1, y1] = press.box.map((value) => value * this.viewport.transform.k);
    this.finish(press.box, Math.min(x1 - x0, y1 - y0) >= 3);
  }

  click({ start, button, type }, { timeStamp, shiftKey }) {
    const last = this.lastClick;
    this.lastClick = { start, timeStamp };
    if (button === 1 || (last && timeStamp - last.timeStamp < DOUBLE_MS && distance(start, last.start) < SLOP[type] / 2)) return;
    if (this.mode === "point") return this.send("point", { point: this.viewport.inImage(start), isOther: Boolean(button || shiftKey) });
    if (this.mode !== "draw" || button || shiftKey) {
      const here = this.boxesAt(start).filter((each) => each.id != null);
      this.pick(here[(here.indexOf(this.picked) + 1) % here.length]?.id); // again for the next one
      return this.send("pick");
    }
    this.points.push(this.viewport.inImage(start));
    if (this.points.length === 1) this.send("pick", (this.picked = null));
    if (this.points.length === 4) this.finish(enclose(this.points.splice(0)), true);
    this.decorate();
  }

  finish(box, isMeant) {
    if (isMeant && isBox(box)) this.send("draw", { box });
    else this.send("refuse", { why: "That encloses next to nothing. Zoom in, and draw it again." });
  }

  cancel() {
    this.press = null;
    this.decorate();
  }

  aim(pointer) {
    this.pointer = pointer;
    place(this.svg, { "data-mode": this.mode });
    this.decorate();
  }

  send(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
