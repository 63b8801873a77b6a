// Drawing one box for a pair. The box is a draft, with handles, until it is kept.
import { UNFINISHED } from "../words.js";

const DRAFT = "draft";

export default {
  prompt: () => "Draw a box around one {class}",
  begin: () => ({ box: null }),
  shapes: ({ state: { box } }) => ({ boxes: box ? [{ id: DRAFT, box, colour: "#ffea00" }] : [], pick: DRAFT }),
  buttons: [
    { key: "enter", text: "Keep the box", when: ({ state }) => state.box, run: (page) => page.answer("box", { box: page.state.box }) },
    { key: "escape", text: "Discard", when: ({ state, surface }) => state.box || surface.points.length, run: (page) => (page.surface.points.length ? page.surface.setPoints([]) : page.change({ box: null })) },
    { key: "n", text: "Not in this image", answer: "absent", run: (page) => (page.state.box ? page.hint(UNFINISHED) : page.answer("absent")) },
  ],
  mode: (page) => page.takes("box") && "draw",
  onDraw: (page, box) => page.change({ box }, DRAFT),
  onEdit: (page, id, box) => page.change({ box }),
};
