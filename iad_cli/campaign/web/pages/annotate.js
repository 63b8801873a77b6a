// The annotator's page: it shows a question or an earlier picture, and sends what is done about it.
// What belongs to one kind of question is in that kind's module, which gets `page`.
import { Actions, EARLIER, LATER, REDO, UNDO, addViewMenu } from "./actions.js";
import { Classes } from "./classes.js";
import { byId, element } from "./dom.js";
import { Draft } from "./draft.js";
import { Editing, isSaved } from "./editing.js";
import { prepareGuide, showResult } from "./guide.js";
import { Strip, earlier } from "./history.js";
import { rememberLink } from "./links.js";
import { ask, deliver, deliverLeftovers, requestId, stored } from "./outbox.js";
import { Surface } from "./surface.js";
import { load } from "./viewport.js";
import * as words from "./words.js";

const WAIT_MS = 3000;
const SETTLE_MS = 350; // nobody judges a picture in less, so a press that soon was for the last one
const HINT_MS = 5000;
const PAUSES = ["wait", "done", "stopped"];

const job = JSON.parse(document.body.dataset.about);
const loadModule = async (kind) => [kind, (await import(`./questions/${kind}.js`)).default];
const modules = Object.fromEntries(await Promise.all(Object.keys(job.questions).map(loadModule)));
modules.submit = { prompt: () => "That was the last. Submit?", buttons: [{ key: "1", text: "Submit", answer: "yes", slot: 3 }] };
modules.refused = { buttons: [{ key: "r", text: "Try again", run: () => open() }] };
modules.earlier = earlier;

let question; // the open one
let view = { answers: [] }; // that question, or the earlier picture that is being looked at
let module = {};
let draft = new Draft({}, {});
let shownAt, timer, hintTimer, lastResult;
let [isBusy, isSettled, isLoaded] = [true, false, false];
let failedLoads = 0;
let settling;

const surface = new Surface(byId("stage"));
const classes = new Classes(byId("classes"), job.classes, job.whole_images ? chooseClass : null);
const actions = new Actions((key) => classes.press(key));
const strip = new Strip(byId("history"), open);
const mayDraw = () => job.whole_images && module.mode?.(page) === "draw";
const editing = new Editing(surface, actions, { save, mayDraw, changed: update });

const isEarlier = () => view.kind === "earlier";
const takes = (answer) => view.answers.includes(answer) && (isLoaded || !view.picture || answer === "skip");
const seconds = () => draft.seconds + (performance.now() - shownAt) / 1000;
const warn = (text) => (byId("notice").textContent = text);
const page = {
  ...{ view, job, surface, answer, takes, render, change, hint, request, send, open },
  colourOf: (name) => classes.colour(name),
  preview: async (body) => (await ask("preview", { question: view.id, ...body }, () => {})).reply,
  get state() { return draft.state; },
  set state(state) { draft.states[draft.at] = state; },
  get currentClass() { return classes.current; },
  get isTouch() { return surface.pointerType === "touch"; },
};

function hint(text) {
  byId("hint").textContent = text ?? "";
  clearTimeout(hintTimer);
  hintTimer = setTimeout(hint, HINT_MS);
}

// One request at a time: nothing can be done from when it leaves until its result is shown.
async function exchange(send, then) {
  if (isBusy) return;
  isBusy = surface.locked = true;
  clearTimeout(timer);
  delete document.body.dataset.question;
  let { ok, reply, failed } = await send();
  warn(ok ? "" : reply.detail + (failed && question ? " Your last step may not have been saved." : ""));
  if (ok) return then(reply);
  ({ ok, reply } = await ask("question", {}, warn));
  if (ok) return show((question = reply));
  warn("");
  await show({ kind: "refused", answers: [], detail: reply.detail });
}

// Ask the server something that changes nothing. Resolves to the reply, unless it is refused.
function request(route, body) {
  return exchange(async () => ({ ok: true, reply: await ask(route, body, warn) }), ({ ok, reply }) => {
    [isBusy, isSettled, surface.locked, document.body.dataset.question] = [false, true, false, view.id];
    hint(ok ? "" : reply.detail);
    return ok && reply;
  });
}

// Show the earlier picture at a position of the history, or else the open question.
function open(position) {
  if (!isBusy) draft.store(seconds());
  if (position === undefined) return exchange(() => ask("question", {}, warn), (reply) => show((question = reply)));
  return exchange(() => ask(`history/${position}`, null, warn), show);
}

// An answer that `isDeliberate`, such as a drawn box, cannot be a double press.
function answer(given, fields = {}, { keepView = false, isDeliberate = false } = {}) {
  if (isBusy || !(isSettled || isDeliberate)) return;
  if (surface.points.length && !fields.box && given !== "skip") return hint(words.UNFINISHED);
  const [before, body] = [view, { question: view.id, answer: given, seconds: seconds(), ...fields }];
  draft.store(0);
  exchange(() => deliver("answer", body, warn), (reply) => {
    hint((before.picture && words.ended(before, given)) || "");
    return show((question = reply), keepView);
  });
}

// Send a step that is no answer. With `stays`, the picture and the view stay as they are.
function send(route, fields, { stays = false } = {}) {
  if (isBusy) return;
  const [{ position }, body] = [view, { request: requestId(), seconds: seconds(), ...fields }];
  draft.store(0);
  exchange(() => deliver(route, body, warn), async (reply) => {
    const again = stays && isEarlier() && (await ask(`history/${position}`, null, warn));
    question = reply;
    await show(again?.ok ? again.reply : reply, stays);
  });
}

function save(target, box, name) {
  if (isSaved(target)) send("edit", { target: target.id, box, class: name }, { stays: true });
  else module.onEdit(page, target.id, box, name);
}

// Change the question's state by a step that can be undone.
function change(fields, pick) {
  isSettled = true; // whoever edits has seen the question
  draft.change(fields);
  draft.store(seconds());
  render(pick);
}

// What is not sent yet is undone first. In the history, the page stays with the picture that changed.
function repeat(route, step) {
  if (isBusy) return;
  if (step < 0 && surface.points.length) return surface.setPoints(surface.points.slice(0, -1));
  if (step < 0 ? draft.canUndo : draft.canRedo) return (draft.at += step), draft.store(seconds()), render();
  const before = view;
  exchange(() => deliver(route, { request: requestId() }, warn), async (reply) => {
    const stays = isEarlier() && reply.changed === before.image && reply.history.includes(before.position);
    const next = stays ? (await ask(`history/${before.position}`, null, warn)).reply : reply;
    hint(`${step < 0 ? "Undone" : "Redone"}${reply.changed && reply.changed !== next.image ? ` in ${reply.changed}` : ""}.`);
    question = reply;
    await show(next.kind ? next : reply, next.kind === before.kind && !next.box);
  });
}

// A class goes to the picked box, or else to the one in question, and always to the next.
function chooseClass(name) {
  classes.choose(name);
  if (!editing.relabel(name)) module.onClass?.(page, name);
  update();
}

// The item's boxes, and by default the box in question. The question's module may show more.
function shapes() {
  const { boxed = [], boxed_classes, boxed_ids, boxed_sources, editable, class: asked, box, kind } = page.view;
  const boxes = boxed.map((box, index) => {
    const [name, isUnseen] = [boxed_classes?.[index] ?? asked, boxed_sources?.[index] === "unasked"];
    const label = job.whole_images ? name + (isUnseen ? " (unchecked)" : "") : "";
    return { box, name, label, id: editable ? boxed_ids[index] : null, colour: classes.colour(name), dashed: isUnseen, isPermanent: !job.whole_images };
  });
  const own = { asked: box ? { box, label: job.whole_images && asked } : null, ...modules[kind]?.shapes?.(page) };
  return { ...own, boxes: [...(own.isAll ? [] : boxes), ...(own.boxes ?? [])] };
}

function render(pick) {
  surface.render(shapes());
  if (pick !== undefined) surface.pick(pick);
  update();
}

async function show(next, keepView = false) {
  if (next.classes?.length > job.classes.length || (next.unit ?? job.unit) !== job.unit) return location.reload(); // the job has changed
  next.answers ??= [];
  const isSame = keepView && next.kind === view.kind && next.picture === view.picture;
  page.view = next;
  draft = new Draft(next, modules[next.kind]?.begin?.(next) ?? {});
  [view, module] = [next, modules[next.kind] ?? {}];
  const { pick, ...drawn } = shapes();
  isLoaded = await surface.show({ picture: next.photo ?? next.picture, size: next.size, ...drawn, keepView });
  if (next.new_classes?.length && !keepView && !next.new_classes.includes(classes.current)) classes.choose(next.new_classes[0]);
  editing.isSelecting &&= keepView;
  if (!surface.picked) surface.pick(pick);
  failedLoads = next.picture && !isLoaded ? failedLoads + 1 : 0;
  if (failedLoads) warn(`${next.image} has not loaded. ${await whyNotLoaded(next.photo ?? next.picture)} Trying again…`);
  if (failedLoads) timer = setTimeout(open, Math.min(300 * failedLoads, WAIT_MS), next.position);
  if (PAUSES.includes(next.kind)) timer = setTimeout(poll, WAIT_MS);
  if (!isEarlier()) {
    if (next.result && next.result.task !== lastResult) showResult(byId("result"), next.result);
    lastResult = next.result?.task;
  }
  [isBusy, surface.locked] = [false, !isLoaded];
  begin(isSame ? 0 : SETTLE_MS);
  update();
  dispatchEvent(new Event("shown"));
  preload(next);
}

// Start the clock, and take answers after a delay.
function begin(delay) {
  [isSettled, shownAt] = [!delay, performance.now()];
  delete document.body.dataset.question;
  clearTimeout(settling);
  settling = setTimeout(() => {
    if (isBusy) return;
    isSettled = true;
    if (!failedLoads) document.body.dataset.question = view.id ?? `earlier ${view.position}`;
  }, delay);
}

async function preload(shown) {
  for (const address of shown.preload ?? []) if (view === shown) await load(address);
}

// While there is no question, the page can still be used, and notices when there is one.
async function poll() {
  const before = view;
  const { ok, reply } = await ask("question", {}, warn);
  if (view !== before || isBusy) return;
  if (!ok || reply.id !== view.id) return open();
  warn("");
  page.view = view = question = reply;
  update();
  timer = setTimeout(poll, WAIT_MS);
}

async function whyNotLoaded(address) {
  const reply = fetch(address, { headers: { Accept: "application/json" }, signal: AbortSignal.timeout(WAIT_MS) });
  return reply.then((response) => response.json()).then(({ detail }) => detail, () => "");
}

// A prompt is a text or a list of texts. In the last, {class} stands for the class's name.
function showPrompt() {
  const parts = [module.prompt?.(view, page.state, page) ?? words.pause(view)].flat();
  const [before, after] = module.prompt ? parts.pop().split("{class}") : [""];
  const name = after === undefined ? "" : (view.class ?? classes.current);
  byId("prompt").replaceChildren(...parts, before, element("b", { dir: "auto" }, name), after ?? "");
}

function update() {
  showPrompt();
  classes.mark(mayDraw() ? classes.current : (surface.picked?.name ?? view.class ?? classes.current));
  if (question) {
    byId("progress").textContent = words.progress(question, job.unit);
    Object.assign(byId("bar"), { max: question.progress.total || 1, value: question.progress.done });
    strip.show(question, view.position);
  }
  surface.mode = (!editing.isSelecting && module.mode?.(page)) || "look";
  surface.aim(surface.pointer);
  document.body.dataset.kind = view.kind;
  actions.refresh();
}

// A button's slot is its place in its module's list, unless it names one, or another bar.
for (const [kind, { buttons = [] }] of Object.entries(modules)) {
  buttons.forEach(({ key, text, answer: given, when = () => true, on, run = () => answer(given), bar = "actions", slot }, index) => {
    actions.add(bar, {
      keys: [key],
      slot: bar === "actions" && (slot ?? index + 1),
      text: () => (typeof text === "function" ? text(page) : text),
      when: () => view.kind === kind && (!given || takes(given)) && when(page),
      on: on && (() => on(page)),
      run: () => isBusy || (given && !isSettled) || (run(page), update()),
    });
  });
}
const neighbour = (step) => [undefined, ...(question?.history ?? [])].slice(question?.history.indexOf(view.position) + 1 + step);
actions.add("steps-bar", { keys: UNDO, slot: 1, text: "Undo", when: () => surface.points.length || draft.canUndo || question?.can_undo, run: () => repeat("undo", -1) });
actions.add("steps-bar", { keys: REDO, slot: 2, text: "Redo", when: () => draft.canRedo || question?.can_redo, run: () => repeat("redo", 1) });
actions.add("steps-bar", { keys: ["s"], slot: 3, text: "Skip", when: () => takes("skip") && !view.is_grid, run: () => answer("skip") });
actions.add(null, { keys: EARLIER, when: () => neighbour(1).length, run: () => open(neighbour(1)[0]) });
actions.add(null, { keys: LATER, when: isEarlier, run: () => open(neighbour(-1)[0]) });
actions.add("help", { keys: ["h"], text: "Guide", run: () => byId("guide").showModal() });
addViewMenu(actions, surface, job.has_masks);

surface.addEventListener("draw", ({ detail: { box } }) => module.onDraw?.(page, box));
surface.addEventListener("points", ({ detail: { points } }) => module.onPoints?.(page, points));
surface.addEventListener("point", ({ detail: { point, isOther } }) => module.onPoint?.(page, point, isOther));
surface.addEventListener("stroke", ({ detail }) => module.onStroke?.(page, detail));
surface.addEventListener("pick", ({ detail: { isClick } }) => isClick && (surface.picked ? module.onPick?.(page, surface.picked.id) : render(shapes().pick)));
surface.addEventListener("refuse", ({ detail: { why } }) => hint(why));
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => begin(SETTLE_MS)); // reading is not answering
  dialog.addEventListener("submit", () => begin(SETTLE_MS)); // which comes before a second press can
}

rememberLink(document.body.dataset);
prepareGuide(job);
const refusal = (await deliverLeftovers(warn)).find(({ ok }) => !ok);
isBusy = false;
await open();
if (refusal) warn(`An answer from your last visit was not taken. ${refusal.reply.detail}`);
if (!stored((storage, home) => storage.getItem(`guided ${home} ${job.unit}`))) byId("guide").showModal();
stored((storage, home) => storage.setItem(`guided ${home} ${job.unit}`, "yes"));
