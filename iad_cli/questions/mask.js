// Verification of a mask, which may be edited by clicks and by a brush.
const tool = { isBrush: false, removes: false };
const isEditing = ({ state }) => state.clicks;
const isJudging = ({ state }) => !state.clicks;

// A click is x, y, and whether that is on the object. A stroke has points and a radius.
async function add(page, click) {
  const clicks = [...page.state.clicks, click];
  if (Array.isArray(click)) page.hint("Working it out…");
  const found = await page.request("preview", { question: page.view.id, clicks });
  if (!found) return;
  if (String(found.outline) === String(page.state.outline)) return page.hint(tool.isBrush ? "That changes nothing." : "That changes nothing. Try the brush.");
  page.change({ clicks, outline: found.outline });
}

function startEditing(page) {
  Object.assign(tool, { isBrush: false, removes: false });
  page.change({ clicks: [] });
  page.preview?.({ clicks: [] }); // the segmenter looks at the picture while the person does
}

export default {
  prompt({ box, is_last }, { clicks }, { isTouch }) {
    const verb = tool.isBrush ? "Paint" : isTouch ? "Tap" : "Click";
    if (clicks && tool.removes) return `${verb} what is not part of the {class}.`;
    if (clicks) return `${verb} what the mask lacks of the {class}.${isTouch ? "" : " The right button removes."}`;
    if (!box) return "Does the outlined mask fit one {class}?";
    return is_last ? "Does the outlined mask fit the {class}? It is the last offer." : "Does the outlined mask fit the {class} of the dashed box?";
  },
  begin: ({ outline }) => ({ clicks: null, outline }),
  shapes: ({ view: { box }, state: { outline, clicks } }) => ({ boxes: box ? [{ box, colour: "#fff", dashed: true }] : [], asked: { outline }, marks: clicks?.filter(Array.isArray) }),
  buttons: [
    { key: "1", text: "Yes", answer: "yes", when: isJudging },
    { key: "0", text: "No", answer: "no", when: isJudging },
    { key: "enter", text: "Edit", answer: "mend", when: isJudging, run: startEditing },
    { key: "n", text: "Leave as a box", answer: "leave", when: isJudging },
    { key: "enter", slot: 1, text: "Keep the mask", when: ({ state, view }) => state.clicks && (state.clicks.length || view.mayKeep), run: (page) => page.answer("mend", { clicks: page.state.clicks }) },
    { key: "escape", slot: 3, text: "Stop editing", when: isEditing, run: (page) => page.change({ clicks: null, outline: page.view.outline }) },
    { key: "p", bar: "tools", text: "Brush", when: isEditing, on: () => tool.isBrush, run: () => (tool.isBrush = !tool.isBrush) },
    { key: "x", bar: "tools", text: "Remove", when: isEditing, on: () => tool.removes, run: () => (tool.removes = !tool.removes) },
  ],
  mode: (page) => isEditing(page) && (tool.isBrush ? "brush" : "point"),
  onPoint: (page, point, isOther) => add(page, [...point, isOther === tool.removes]),
  onStroke: (page, { points, radius, isOther }) => add(page, { points, radius, adds: isOther === tool.removes }),
};
