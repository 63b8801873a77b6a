// A picture with boxes on it, in an SVG whose units are the image's own pixels.

const PADDING = 0.03; // round the whole image, so that its border is easy to click
const CONTEXT = 0.6; // round a box, as a share of its size
const MAGNIFY = 4;

export function shape(parent, tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

export function rectangle(svg, [x, y, x1, y1], style) {
  for (const layer of ["shadow", style]) {
    shape(svg, "rect", { x, y, width: x1 - x, height: y1 - y, class: layer });
  }
}

export class Stage {
  constructor(svg) {
    this.svg = svg;
  }

  // Resolves, when the picture is on the screen, to whether it could be loaded.
  async show({ picture, size, box, boxed = [] }) {
    const loader = Object.assign(new Image(), { src: picture });
    const loaded = await loader.decode().then(() => true, () => false);
    const isCrop = document.body.dataset.job === "masks";
    const [width, height] = (this.size = isCrop ? [1, 1] : size);
    this.box = box;
    this.svg.replaceChildren();
    if (loaded) shape(this.svg, "image", { href: picture, width, height, preserveAspectRatio: "none" });
    for (const earlier of boxed) rectangle(this.svg, earlier, "boxed");
    if (box) rectangle(this.svg, box, "asked");
    this.cross = shape(this.svg, "path", { class: "cross" });
    this.clicks = shape(this.svg, "path", { class: "click" });
    this.zoomed = false;
    this.look(box ? this.around(box) : this.whole());
    return loaded;
  }

  // A box to verify gives way to the whole image; the whole image, to the part at the pointer.
  toggleZoom(pointer) {
    this.zoomed = !this.zoomed;
    if (this.box) return this.look(this.zoomed ? this.whole() : this.around(this.box));
    const [x, y] = pointer ?? this.size.map((side) => side / 2);
    const [x0, y0, x1, y1] = this.whole();
    const towards = (edge, centre) => centre + (edge - centre) / (this.zoomed ? MAGNIFY : 1);
    this.look([towards(x0, x), towards(y0, y), towards(x1, x), towards(y1, y)]);
  }

  // Where in the image a pointer is; outside, at the nearest border.
  locate({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [x, y].map((value, axis) => Math.min(Math.max(value, 0), this.size[axis]));
  }

  aim([x, y]) {
    this.cross.setAttribute("d", `M0 ${y}H${this.size[0]}M${x} 0V${this.size[1]}`);
  }

  mark(points) {
    this.clicks.setAttribute("d", points.map(([x, y]) => `M${x} ${y}h0`).join(""));
  }

  whole() {
    const padding = PADDING * Math.min(...this.size);
    return [-padding, -padding, this.size[0] + padding, this.size[1] + padding];
  }

  around([x0, y0, x1, y1]) {
    const margin = Math.max(CONTEXT * Math.max(x1 - x0, y1 - y0), 0.1 * Math.min(...this.size));
    const [left, top, right, bottom] = this.whole();
    const [low, high] = [Math.max, Math.min];
    return [low(x0 - margin, left), low(y0 - margin, top), high(x1 + margin, right), high(y1 + margin, bottom)];
  }

  look([x0, y0, x1, y1]) {
    this.svg.setAttribute("viewBox", `${x0} ${y0} ${x1 - x0} ${y1 - y0}`);
  }
}
