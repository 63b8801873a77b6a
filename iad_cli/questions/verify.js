// Verification: does this box fit an object tightly?
export default {
  prompt: (view) => (view.boxed.length && !view.entry ? "Does the yellow box tightly fit one {class} that has no box yet?" : "Does the yellow box fit one {class} tightly?"),
  buttons: [
    { key: "1", text: "Yes", answer: "yes" },
    { key: "0", text: "No", answer: "no" },
    { key: "n", text: "Not in this image", answer: "absent" },
  ],
  onClass: (page, name) => page.takes("relabel") && (page.answer("relabel", { class: name }), true),
};
