// Completing a whole image: each box that is drawn is sent at once.
export default {
  prompt({ entry, new_classes: added }) {
    if (entry) return "The boxes of this image, as they are now";
    return added?.length ? ["New: ", added.join(", "), ". Box any that has no box yet. Now drawing: {class}"] : "Box every object that has no box yet. Now drawing: {class}";
  },
  buttons: [{ key: "n", text: "Nothing is missing", answer: "done" }],
  mode: (page) => page.takes("box") && "draw",
  onDraw: (page, box) => page.answer("box", { box, class: page.currentClass }, { keepView: true, picksNewBox: true, isDeliberate: true }),
};
