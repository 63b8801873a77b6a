// Presence: is there any object of this class in the image?
export default {
  prompt: () => "Is there any {class} in this image?",
  buttons: [
    { key: "1", text: "Yes", answer: "yes" },
    { key: "0", text: "No", answer: "no" },
  ],
};
