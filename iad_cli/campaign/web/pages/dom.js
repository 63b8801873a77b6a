// Making elements. Text is only ever set as text, so that no name can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(parent, tag, attributes = {}) {
  return place(parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag)), attributes);
}

export function place(made, attributes) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

export const extent = ([x, y, x1, y1]) => ({ x, y, width: x1 - x, height: y1 - y });

export function enclose(points) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const point of points) {
    for (const axis of [0, 1]) {
      box[axis] = Math.min(box[axis], point[axis]);
      box[axis + 2] = Math.max(box[axis + 2], point[axis]);
    }
  }
  return box;
}

export const outlinePath = (rings) => rings.map((ring) => `M${ring.join(" ")}z`).join("");

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
