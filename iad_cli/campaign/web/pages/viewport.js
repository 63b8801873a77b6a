// A picture that pans and zooms. Whatever is drawn in `world` is in the image's own pixels.
// Pictures and shapes have an <svg> each, as WebKit applies a CSS filter only to a whole one.

import { select, zoom, zoomIdentity } from "./d3-zoom.js";
import { extent, place, shape } from "./dom.js";

const PADDING = 0.03; // round the whole image, so that its border is easy to click
const CONTEXT = 0.6; // round a box, as a share of its size
const MOST_ZOOM = 60; // screen pixels to one of the image
const IN_SIGHT = 60; // screen pixels of the image that cannot be panned away
const DETAIL_MS = 120;
const KEPT = 60; // pictures that were loaded ahead

const loading = new Map();

// Resolves to the image, or to null if it cannot be loaded.
export function load(address) {
  if (!loading.has(address)) {
    const image = Object.assign(new Image(), { src: address });
    loading.set(address, image.decode().then(() => image, () => (loading.delete(address), null)));
    if (loading.size > KEPT) loading.delete(loading.keys().next().value);
  }
  return loading.get(address);
}

export function surroundings([x0, y0, x1, y1], size) {
  const side = Math.max(x1 - x0, y1 - y0);
  const margin = Math.max(CONTEXT * side, Math.min(0.1 * Math.min(...size), 3 * side + 20));
  const [left, top, right, bottom] = whole(size);
  return [Math.max(x0 - margin, left), Math.max(y0 - margin, top), Math.min(x1 + margin, right), Math.min(y1 + margin, bottom)];
}

export function whole(size) {
  const padding = PADDING * Math.min(...size);
  return [-padding, -padding, size[0] + padding, size[1] + padding];
}

export class Viewport {
  size = [1, 1];
  transform = zoomIdentity;

  // `mayPan` says whether the press that is under way pans. `moved` is called when the view has.
  constructor(stage, mayPan, moved) {
    this.stage = stage;
    this.pictures = shape(shape(stage, "svg"), "g");
    this.world = shape(shape(stage, "svg"), "g");
    this.zoom = zoom()
      .touchable(true)
      .extent(() => [[0, 0], this.room])
      .filter((event) => event.type === "wheel" || event.touches?.length > 1 || mayPan())
      .constrain((transform) => this.keepInSight(transform))
      .on("zoom", ({ transform, sourceEvent }) => {
        if (sourceEvent) this.fitted = null;
        this.transform = transform;
        for (const layer of [this.pictures, this.world]) place(layer, { transform });
        stage.classList.toggle("close", transform.k > 4 && !this.isMosaic);
        clearTimeout(this.detailTimer);
        this.detailTimer = setTimeout(() => this.showDetail(), DETAIL_MS);
        moved();
      });
    select(stage).call(this.zoom).on("dblclick.zoom", null);
    // The page must not scroll, and a drag must not become a fling that swallows the next tap.
    for (const type of ["wheel", "touchmove"]) stage.addEventListener(type, (event) => event.preventDefault(), { passive: false });
    new ResizeObserver(() => this.fitted && this.look(this.fitted)).observe(stage);
  }

  get room() {
    const { width, height } = this.stage.getBoundingClientRect();
    return [width, height];
  }

  // Resolves to whether the picture could be loaded. Until then the last one stays.
  // With `tiles`, it is a mosaic: each shows a `window` of its own picture in a `place`.
  async show(picture, size, tiles) {
    const address = tiles ? JSON.stringify(tiles) : picture;
    if (address && address === this.address) return true;
    const images = address ? await Promise.all((tiles ?? [{ picture }]).map((each) => load(each.picture))) : [null];
    const isLoaded = images.every(Boolean);
    this.pictures.replaceChildren();
    Object.assign(this, { address: isLoaded ? address : null, size: size ?? [1, 1], detail: null, isMosaic: Boolean(tiles) });
    if (!isLoaded) return false;
    this.resolution = tiles ? 1 : images[0].naturalWidth / size[0];
    for (const tile of tiles ?? [{ picture, covers: [0, 0, ...size] }]) {
      const parent = tiles ? shape(this.pictures, "svg", { ...extent(tile.place), viewBox: Object.values(extent(tile.window)).join(" ") }) : this.pictures;
      shape(parent, "image", { href: tile.picture, ...extent(tile.covers), preserveAspectRatio: "none" });
    }
    return true;
  }

  // A large photo comes reduced. Once that would show, the part in sight is fetched in full.
  async showDetail() {
    const { address, transform, resolution } = this;
    if (!address || resolution >= 1 || transform.k * devicePixelRatio <= resolution) return;
    const corners = [...transform.invert([0, 0]).map(Math.floor), ...transform.invert(this.room).map(Math.ceil)];
    const box = corners.map((value, side) => Math.min(Math.max(value, 0), this.size[side % 2]));
    const href = `${address}?${box.map((value) => `window=${value}`).join("&")}`;
    const image = await load(href);
    loading.delete(href); // it is large, and is not wanted again
    if (!image || address !== this.address || transform !== this.transform) return;
    this.detail?.remove();
    this.detail = shape(this.pictures, "image", { href, ...extent(box), preserveAspectRatio: "none", class: "detail" });
  }

  look(box) {
    const [[width, height], [x0, y0, x1, y1]] = [this.room, box];
    const fit = ([left, top, right, bottom]) => Math.min(width / (right - left), height / (bottom - top));
    const k = fit(box);
    this.zoom.scaleExtent([fit(whole(this.size)) / 2, Math.max(MOST_ZOOM, k)]);
    const centred = zoomIdentity.translate((width - k * (x0 + x1)) / 2, (height - k * (y0 + y1)) / 2);
    select(this.stage).call(this.zoom.transform, centred.scale(k));
    this.fitted = box;
  }

  magnify(factor, screenPoint) {
    this.fitted = null;
    select(this.stage).call(this.zoom.scaleBy, factor, screenPoint);
  }

  adjust(brightness, contrast) {
    const isPlain = brightness === 1 && contrast === 1;
    this.pictures.ownerSVGElement.style.filter = isPlain ? "" : `brightness(${brightness}) contrast(${contrast})`;
  }

  onScreen({ clientX, clientY }) {
    const { left, top } = this.stage.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  boxOnScreen(box) {
    return [...this.transform.apply(box.slice(0, 2)), ...this.transform.apply(box.slice(2))];
  }

  // Where in the image a point of the screen is; outside, at the nearest border.
  inImage(screenPoint) {
    return this.transform.invert(screenPoint).map((value, axis) => Math.min(Math.max(value, 0), this.size[axis]));
  }

  keepInSight({ x, y, k }) {
    const room = this.room;
    const kept = [x, y].map((shift, axis) => Math.min(Math.max(shift, IN_SIGHT - k * this.size[axis]), room[axis] - IN_SIGHT));
    return zoomIdentity.translate(...kept).scale(k);
  }
}
