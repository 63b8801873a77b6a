// Shows a question, takes a key or four clicks, and sends the answer until the server has it.

import { drawExamples, showResult } from "./guide.js";
import { Stage } from "./stage.js";

const RETRY_MS = 1000;
const WAIT_MS = 3000;
const PROMPTS = {
  present: ["Is there any ", " in this image?"],
  verify: ["Is the yellow box tight round one ", "?"],
  mask: ["Does the outline fit one ", "?"],
  draw: ["Click the four extreme points of one ", ""],
  more: ["Is there another ", ", with no green box?"],
  submit: ["That was the last. Submit?", ""],
  wait: ["Others hold the remaining work. More may come.", ""],
  stopped: ["Too many of your tasks failed. Please talk to whoever runs this campaign.", ""],
  done: ["All done. Thank you!", ""],
};
const ANSWER_KEYS = {
  yes: ["1", "Yes"],
  no: ["0", "No"],
  back: ["b", "Back"],
  absent: ["n", "Not in this image"],
  skip: ["s", "Skip"],
};

const byId = (id) => document.getElementById(id);
const stage = new Stage(byId("stage"));
let question, shownAt, pointer, waiting, lastResult;
let busy = true;
let clicks = [];
let actions = [];

async function post(route, body) {
  for (;;) {
    try {
      const headers = { "Content-Type": "application/json" };
      const response = await fetch(route, { method: "POST", headers, body: JSON.stringify(body) });
      if (response.status < 500) return { ok: response.ok, reply: await response.json() };
    } catch {
      // A repeated answer counts once, so it is safe to send it again.
    }
    byId("notice").textContent = "The server does not answer. Trying again…";
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function advance(answer) {
  busy = true;
  clearTimeout(waiting);
  delete document.body.dataset.question;
  let { ok, reply } = await post(answer ? "answer" : "question", answer);
  byId("notice").textContent = ok ? "" : reply.detail;
  if (!ok) ({ ok, reply } = await post("question"));
  if (ok) await show(reply);
}

async function show(next) {
  if (!next.picture) stage.svg.replaceChildren();
  else if (!(await stage.show(next))) byId("notice").textContent = `${next.image} cannot be shown. Skip it.`;
  if (next.preload) new Image().src = next.preload;
  question = next;
  clicks = [];

  const [before, after] = PROMPTS[next.kind];
  const name = Object.assign(document.createElement("b"), { textContent: next.class ?? "" });
  byId("prompt").replaceChildren(before, name, after);
  const { task } = next;
  byId("progress").textContent = task
    ? `${task.test ? "Test" : "Task"}: ${task.done} of ${task.size}`
    : `${next.finished.toLocaleString()} finished`;
  listActions();

  if (next.result && next.result.task !== lastResult) showResult(byId("result"), next.result);
  lastResult = next.result?.task;
  if (next.kind === "wait") waiting = setTimeout(advance, WAIT_MS);
  Object.assign(document.body.dataset, { kind: next.kind, question: next.id });
  shownAt = performance.now();
  busy = false;
}

function listActions() {
  actions = Object.entries(ANSWER_KEYS)
    .filter(([answer]) => question.answers.includes(answer))
    .map(([answer, [key, text]]) => [key, text, () => send(answer)]);
  if (question.kind === "draw") actions.unshift(["u", "Undo click", undo]);
  if (question.picture && question.kind !== "mask") actions.push(["z", "Zoom", () => stage.toggleZoom(pointer)]);
  actions.push(["h", "Help", () => byId("guide").showModal()]);
  byId("actions").replaceChildren(
    ...actions.map(([key, text]) => {
      const button = document.createElement("button");
      button.append(Object.assign(document.createElement("kbd"), { textContent: key }), ` ${text}`);
      button.addEventListener("click", () => act(key));
      return button;
    }),
  );
}

function act(key) {
  if (!busy && !document.querySelector("dialog[open]")) actions.find(([shortcut]) => shortcut === key)?.[2]();
}

function send(answer, box) {
  advance({ question: question.id, answer, box, seconds: (performance.now() - shownAt) / 1000 });
}

function undo() {
  clicks.pop();
  stage.mark(clicks);
}

stage.svg.addEventListener("pointermove", (event) => {
  if (busy || !question.picture) return;
  pointer = stage.locate(event);
  if (question.kind === "draw") stage.aim(pointer);
});

stage.svg.addEventListener("pointerdown", (event) => {
  if (busy || question.kind !== "draw" || event.button !== 0) return;
  clicks.push(stage.locate(event));
  stage.mark(clicks);
  if (clicks.length < 4) return;
  const [xs, ys] = [0, 1].map((axis) => clicks.map((point) => point[axis]));
  const box = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  if (box[0] < box[2] && box[1] < box[3]) return send("box", box);
  byId("notice").textContent = "Those four points enclose nothing. Click again.";
  stage.mark((clicks = []));
});

addEventListener("keydown", (event) => {
  if (!(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) act(event.key.toLowerCase());
});

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => (shownAt = performance.now())); // reading is not answering
}

drawExamples(byId("examples"));
await advance();
byId("guide").showModal();
