// Verification of a mask, which may be edited by clicks: x, y, and whether that is on the object.
const hasClicks = (page) => page.state.clicks?.length;

// Show the mask that some clicks give. With none, that is the one in question.
async function setClicks(page, clicks) {
  if (clicks?.length) page.hint("Working it out. The first click takes longest.");
  const found = clicks?.length ? await page.request("preview", { question: page.view.id, clicks }) : page.view;
  if (!found) return;
  Object.assign(page.state, { clicks, outline: found.outline });
  page.render();
}

export default {
  prompt({ box, is_last }, { clicks }) {
    if (clicks) return "Click what the mask lacks of the {class}. Right-click what is too much.";
    if (!box) return "Does the outlined mask fit one {class}?";
    return is_last ? "Does the outlined mask fit the {class}? It is the last offer." : "Does the outlined mask fit the {class} of the dashed box?";
  },
  begin: ({ outline }) => ({ clicks: null, clicksRemove: false, outline }),
  shapes: ({ view: { box }, state: { outline, clicks } }) => ({ boxes: box ? [{ box, colour: "#fff", dashed: true }] : [], asked: { outline }, marks: clicks ?? [] }),
  buttons: [
    { key: "1", text: "Yes", answer: "yes", when: (page) => !hasClicks(page) },
    { key: "0", text: "No", answer: "no", when: (page) => !hasClicks(page) },
    {
      key: "enter",
      text: (page) => (hasClicks(page) ? "Keep the mask" : "Edit"),
      answer: "mend",
      on: (page) => page.state.clicks,
      run: (page) => (hasClicks(page) ? page.answer("mend", { clicks: page.state.clicks }) : setClicks(page, page.state.clicks ? null : [])),
    },
    { key: "x", text: "Clicks remove", answer: "mend", when: (page) => page.state.clicks, on: (page) => page.state.clicksRemove, run: ({ state }) => (state.clicksRemove = !state.clicksRemove) },
    { key: "n", text: "Leave as a box", answer: "leave" },
  ],
  mode: (page) => page.state.clicks && "point",
  onPoint: (page, point, isOther) => setClicks(page, [...page.state.clicks, [...point, isOther === page.state.clicksRemove]]),
  undo: (page) => page.state.clicks && (() => setClicks(page, hasClicks(page) ? page.state.clicks.slice(0, -1) : null)),
};
