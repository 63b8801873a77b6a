// What a surface shows: its boxes and masks, and above them whatever follows the pointer.

import { extent, outlinePath, shape } from "./dom.js";

export const BRUSH = 10; // its radius on the screen, so that zooming changes its size
const SHADOWED = 150; // more boxes than this get no dark edge, which would double the time to paint

export function paintShapes(layer, boxes, asked) {
  layer.replaceChildren();
  for (const { box, outline, isFaint } of boxes.length > SHADOWED ? [] : boxes) {
    if (!outline && !isFaint) shape(layer, "rect", { ...extent(box), class: "shadow" });
  }
  for (const { box, outline, colour, dashed, isFaint, isCrossed } of boxes) {
    const style = `${dashed ? " unasked" : ""}${isFaint ? " faint" : ""}`;
    if (outline) shape(layer, "path", { d: outlinePath(outline), stroke: colour, fill: colour, class: `mask${style}` });
    else shape(layer, "rect", { ...extent(box), stroke: colour, class: `boxed${style}` });
    if (isCrossed) shape(layer, "path", { d: `M${box[0]} ${box[1]}L${box[2]} ${box[3]}M${box[2]} ${box[1]}L${box[0]} ${box[3]}`, class: "crossed" });
  }
  for (const style of asked ? ["shadow", "asked"] : []) {
    if (asked.box) shape(layer, "rect", { ...extent(asked.box), class: style });
    else shape(layer, "path", { d: outlinePath(asked.outline), class: `${style} outline` });
  }
}

// Handles, names and clicks keep their size, so they are drawn in the screen's pixels.
export function paintOverlay(layer, surface) {
  const { viewport, press, pointer, picked, mode } = surface;
  const onScreen = (point) => viewport.transform.apply(point);
  layer.replaceChildren();
  if (!viewport.address) return;
  if (pointer && (mode === "draw" || (surface.isKeyed && mode !== "look"))) {
    shape(layer, "path", { d: `M0 ${pointer[1]}H9999M${pointer[0]} 0V9999`, class: "cross" });
  }
  if (pointer && mode === "brush") shape(layer, "circle", { cx: pointer[0], cy: pointer[1], r: BRUSH, class: "picked" });
  if (press?.points) shape(layer, "path", { d: `M${press.points.map(onScreen).join(" ")}l0 0`, "stroke-width": 2 * BRUSH, class: "stroke" });

  const hovered = press ? null : surface.hovered;
  const named = [surface.asked, picked, hovered, ...surface.boxes.filter(({ isNamed }) => isNamed)];
  for (const each of surface.stage.classList.contains("bare") ? [] : new Set(named)) {
    if (!each?.label || !each.box) continue;
    const [x, y, x1, y1] = viewport.boxOnScreen(each.box);
    const style = [surface.asked, picked, hovered].includes(each) ? "name" : "name small";
    if (x1 > 0 && y1 > 0) shape(layer, "text", { x: Math.max(x, 4), y: Math.max(y - 6, 14), class: style }).textContent = each.label;
  }
  if (hovered?.id != null && hovered !== picked) shape(layer, "rect", { ...extent(viewport.boxOnScreen(hovered.box)), class: "hovered" });

  const box = press?.box ?? surface.nudged ?? picked?.box;
  if (box) {
    const [x0, y0, x1, y1] = viewport.boxOnScreen(box);
    shape(layer, "rect", { ...extent([x0, y0, x1, y1]), class: "picked" });
    const corners = [[x0, y0], [x1, y0], [x0, y1], [x1, y1]];
    const middles = [[x0, (y0 + y1) / 2], [x1, (y0 + y1) / 2], [(x0 + x1) / 2, y0], [(x0 + x1) / 2, y1]];
    for (const [x, y] of picked && !picked.isFixed && press?.does !== "draw" ? [...corners, ...middles] : []) {
      shape(layer, "rect", { x: x - 4, y: y - 4, width: 8, height: 8, class: "handle" });
    }
  }
  for (const [x, y, isOn] of [...surface.points, ...surface.marks]) {
    const [cx, cy] = onScreen([x, y]);
    shape(layer, "circle", { cx, cy, r: 4, class: isOn ? "click on" : "click" });
  }
}
