// The owner edits a mask with the tools of the annotators' question, to which this is the page.

import { byId } from "./dom.js";
import { ask } from "./outbox.js";
import question from "./questions/mask.js";

export class Masking {
  state = {};
  view = {};

  constructor(editor) {
    this.editor = editor;
    const { surface, actions } = editor;
    const [start, ...tools] = question.buttons.filter(({ answer }) => !answer || answer === "mend");
    const begin = () => {
      const { item, outline, offer, name } = surface.picked;
      this.view = { item, outline: outline ?? offer, mayKeep: !outline, name };
      this.state = question.begin(this.view);
      start.run(this);
    };
    actions.add("tools", { keys: ["enter"], text: "Edit the mask", when: () => !editor.isBusy && !this.isActive && surface.picked, shown: () => !this.isActive && surface.picked, run: begin });
    for (const { key, text, slot, bar = "actions", when, on, run } of tools) {
      actions.add(bar, { keys: [key], text, slot, on, when: () => this.isActive && when(this), run: (event) => (event?.preventDefault(), editor.isBusy || run(this), editor.update()) });
    }
    surface.addEventListener("point", ({ detail: { point, isOther } }) => question.onPoint(this, point, isOther));
    surface.addEventListener("stroke", ({ detail }) => question.onStroke(this, detail));
  }

  get isActive() {
    return Boolean(this.state.clicks);
  }

  get mode() {
    return question.mode(this);
  }

  get prompt() {
    return question.prompt({}, this.state, { isTouch: this.editor.surface.pointerType === "touch" }).replace("{class}", () => this.view.name);
  }

  hint(text) {
    byId("hint").textContent = text;
  }

  change(fields) {
    const { editor, view } = this;
    this.state = { ...this.state, ...fields };
    editor.surface.render(this.isActive ? question.shapes(this) : { boxes: editor.boxes });
    if (!this.isActive) editor.surface.pick(editor.boxes.find(({ item }) => item === view.item)?.id);
    editor.update();
  }

  async request(route, { clicks }) {
    let found;
    await this.editor.exchange(async () => {
      const { ok, reply } = await ask(route, { item: this.view.item, clicks }, this.hint);
      this.hint(ok ? "" : reply.detail);
      found = ok && reply;
    }, true);
    return found;
  }

  answer(_, { clicks }) {
    return this.editor.step({ action: "mask", clicks }, { item: this.view.item });
  }
}
