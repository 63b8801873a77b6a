// Completing a whole image: each box that is drawn is sent at once. Where clicks are completed, the
// first is the object's top point, and the server offers a box that each further click improves.
import { enclose } from "../dom.js";

const OFFER = "offer";

// The state has a step for each point: the `edges` that are known by then, and the `box` on offer.
const offer = ({ state }) => state.steps.at(-1)?.box;

// Returns the edge that a point is the extreme point of: the open one that it lies furthest towards.
function edgeOf([x, y], { box: [x0, y0, x1, y1], edges }) {
  const across = (2 * x - x0 - x1) / (x1 - x0);
  const towards = [-across, null, across, (2 * y - y0 - y1) / (y1 - y0)];
  return [0, 2, 3].filter((edge) => edges[edge] === null).sort((a, b) => towards[b] - towards[a])[0];
}

async function onPoints(page, points) {
  const { state, view } = page;
  const show = () => page.state === state && page.render(offer(page) && !page.isTouch && !page.surface.isKeyed ? OFFER : undefined);
  state.steps = state.steps.filter(({ point }, index) => point === points[index]);
  if (points.length === state.steps.length || !page.takes("clicked")) return show();
  const [last, point] = [state.steps.at(-1), points.at(-1)];
  const step = { point, edges: [null, point[1], null, null], box: null };
  const offers = state.steps.map(({ box }) => box);
  state.steps.push(step);
  if (last && !last.box) return show();
  if (last) {
    const edge = edgeOf(point, last);
    const moved = last.box.map((value, side) => (side === edge ? point[side % 2] : value));
    step.edges = last.edges.map((value, side) => (side === edge ? moved[side] : value));
    step.box = enclose([moved.slice(0, 2), moved.slice(2), ...points]);
    show();
  }
  const { data } = await page.preview({ data: { label: view.classes.indexOf(page.currentClass), x: points[0][0], edges: step.edges, offers } });
  if (data && !step.isEdited && !page.surface.locked) step.box = enclose([data.slice(0, 2), data.slice(2), ...points]);
  show();
}

function send(page, box, edges) {
  const [given, more] = edges ? ["clicked", { placed: edges.map((edge) => edge !== null) }] : ["box", {}];
  page.answer(given, { box, class: page.currentClass, ...more }, { keepView: true, isDeliberate: true });
}

export default {
  prompt({ new_classes: added }, state, page) {
    const verb = page.isTouch ? "Tap" : "Click";
    if (offer(page)) return `Does this box fit the {class}? If not, ${verb.toLowerCase()} its outermost point on the worst side.`;
    const how = page.takes("clicked") ? `${verb} the top of any object that has no box yet.` : "Box every object that has no box yet.";
    return added?.length ? ["New: ", added.join(", "), `. ${how} Class: {class}`] : `${how} Class: {class}`;
  },
  begin: () => ({ steps: [] }),
  shapes: (page) => ({ asked: offer(page) ? { id: OFFER, box: offer(page), label: page.currentClass } : null }),
  buttons: [
    { key: "enter", text: "Keep the box", when: offer, run: (page) => send(page, offer(page), page.state.steps.at(-1).edges) },
    { key: "escape", text: "Discard", when: ({ surface }) => surface.points.length, run: ({ surface }) => surface.setPoints([]) },
    { key: "n", text: "Nothing is missing", answer: "done" },
  ],
  mode: (page) => page.takes("box") && "draw",
  onPoints,
  onDraw: (page, box) => send(page, box, offer(page) && box),
  onClass: (page) => page.render(),
  onEdit(page, id, box) {
    if (!box) return page.surface.setPoints([]);
    const step = page.state.steps.at(-1);
    Object.assign(step, { box, isEdited: true, edges: step.edges.map((edge, side) => (box[side] === step.box[side] ? edge : box[side])) });
    page.render();
  },
};
