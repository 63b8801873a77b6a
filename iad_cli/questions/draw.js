// Drawing one box for a pair. The box is a draft, with handles, until it is kept.
const DRAFT = "draft";

function setDraft(page, box) {
  page.state.draft = box;
  page.render(DRAFT);
}

export default {
  prompt: () => "Draw a box around one {class}",
  begin: (view) => ({ draft: view.answers.includes("box") ? view.box : null }),
  shapes: ({ state: { draft }, view }) => ({ boxes: draft ? [{ id: DRAFT, box: draft, colour: "#ffea00" }] : [], asked: !draft && view.box ? { box: view.box } : null, pick: DRAFT }),
  buttons: [
    { key: "enter", text: "Keep the box", when: (page) => page.state.draft, run: (page) => page.answer("box", { box: page.state.draft }, { isDeliberate: true }) },
    { key: "n", text: "Not in this image", answer: "absent" },
  ],
  mode: (page) => page.takes("box") && "draw",
  onDraw: setDraft,
  onMove: setDraft,
  undo: (page) => page.state.draft && !page.view.entry && (() => setDraft(page, null)),
};
