// Verification: does this box fit an object tightly? Where it may be adjusted, it has handles.
const ASKED = "asked";

function accept(page, name = page.view.class) {
  const { view, state } = page;
  if (state.box) page.answer("adjust", { box: state.box, class: name });
  else if (name === view.class) page.answer("yes");
  else if (page.takes("relabel")) page.answer("relabel", { class: name });
}

export default {
  prompt({ boxed, answers }, state, { isTouch }) {
    const question = boxed.length ? "Does the yellow box tightly fit one {class} that has no box yet?" : "Does the yellow box fit one {class} tightly?";
    return answers.includes("adjust") ? `${question} If it nearly does, ${isTouch ? "tap it and " : ""}move its edges.` : question;
  },
  begin: () => ({ box: null }),
  shapes({ view, state, job, isTouch }) {
    const id = view.answers.includes("adjust") ? ASKED : null;
    return { asked: { id, box: state.box ?? view.box, name: view.class, isPermanent: true, label: job.whole_images && view.class }, pick: isTouch ? null : id };
  },
  buttons: [
    { key: "1", text: ({ state }) => (state.box ? "Yes, it does now" : "Yes"), answer: "yes", run: accept },
    { key: "0", text: "No", answer: "no" },
    { key: "n", text: "Not in this image", answer: "absent" },
  ],
  onClass: accept,
  onEdit(page, id, box, name) {
    if (box === (page.state.box ?? page.view.box)) accept(page, name);
    else page.change({ box });
  },
};
