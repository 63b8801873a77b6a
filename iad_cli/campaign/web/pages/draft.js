// What has been done about a question before its answer is sent, with undo and redo.
// It is stored, so that it is there again after a reload, or after the answer is undone.

import { stored } from "./outbox.js";

const MOST_DRAFTS = 8;
const MOST_STORED = 40; // states of one draft

const read = () => new Map(stored((storage, home) => JSON.parse(storage.getItem(`drafts ${home}`))) ?? []);

export class Draft {
  // `seconds` is the time that went into it before the page was loaded.
  constructor({ picture, kind, proposals }, first) {
    this.key = JSON.stringify([picture, kind, proposals?.map(({ box }) => box)]);
    Object.assign(this, read().get(this.key) ?? { states: [first], at: 0, seconds: 0 });
  }

  get state() {
    return this.states[this.at];
  }

  get canUndo() {
    return this.at > 0;
  }

  get canRedo() {
    return this.at + 1 < this.states.length;
  }

  change(fields) {
    this.states = [...this.states.slice(0, this.at + 1), { ...this.state, ...fields }];
    this.at += 1;
  }

  store(seconds) {
    if (this.states.length === 1) return;
    const [drafts, from] = [read(), Math.max(this.at - MOST_STORED, 0)];
    drafts.delete(this.key);
    drafts.set(this.key, { states: this.states.slice(from), at: this.at - from, seconds });
    stored((storage, home) => storage.setItem(`drafts ${home}`, JSON.stringify([...drafts].slice(-MOST_DRAFTS))));
  }
}
