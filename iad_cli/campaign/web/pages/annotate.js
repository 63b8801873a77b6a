// The annotator's page: it shows a question or an earlier answer, and sends what is done about it.
// What belongs to one kind of question is in that kind's module, which gets `page`.
import { Actions, addViewTools } from "./actions.js";
import { Classes } from "./classes.js";
import { byId, element } from "./dom.js";
import { prepareGuide, showResult } from "./guide.js";
import { rememberLink } from "./links.js";
import { ask, deliver, deliverLeftovers, requestId, stored } from "./outbox.js";
import { Surface } from "./surface.js";
import * as words from "./words.js";

const WAIT_MS = 3000;
const SETTLE_MS = 350; // nobody judges a picture in less, so a press that soon was for the last one
const HINT_MS = 5000;

const job = JSON.parse(document.body.dataset.about);
const load = async (kind) => [kind, (await import(`./questions/${kind}.js`)).default];
const modules = Object.fromEntries(await Promise.all(Object.keys(job.questions).map(load)));
modules.submit = { prompt: () => "That was the last. Submit?", buttons: [{ key: "1", text: "Submit", answer: "yes" }] };
const surface = new Surface(byId("stage"));
const classes = new Classes(byId("classes"), job.classes, job.whole_images ? chooseClass : null);
const actions = new Actions((key) => classes.press(key));

let question; // the open one
let view = { answers: [] }; // that question, or the earlier answer that is being looked at
let module = {};
let shownAt, timer, hintTimer, lastResult;
let [isBusy, isSettled, isLoaded, isPicking, picksClass] = [true, false, false, false, false];
let failedLoads = 0;

const isEarlier = () => view.entry !== undefined;
const takes = (answer) => view.answers.includes(answer) && (isLoaded || !view.picture || ["skip", "again"].includes(answer));
const seconds = () => (performance.now() - shownAt) / 1000;
const warn = (text) => (byId("notice").textContent = text);
const page = { view, state: {}, answer, takes, render, hint, request, get currentClass() { return classes.current; } };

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
    [isBusy, surface.locked, document.body.dataset.question] = [false, false, view.id];
    hint(ok ? "" : reply.detail);
    return ok && reply;
  });
}

const refresh = () => exchange(() => ask("question", {}, warn), (reply) => show((question = reply)));
const showEarlier = (back) => exchange(() => ask(`history/${back}`, null, warn), (reply) => show(reply, { pick: reply.subject }));

// An answer that `isDeliberate`, such as a drawn box, cannot be a double press.
function answer(given, fields = {}, { keepView = false, picksNewBox = false, isDeliberate = false } = {}) {
  if (isBusy || !(isSettled || isDeliberate)) return;
  const [before, body] = [view, { answer: given, seconds: seconds(), ...fields }];
  const [route, about] = isEarlier() ? ["change", { request: requestId(), entry: view.entry }] : ["answer", { question: view.id }];
  exchange(() => deliver(route, { ...body, ...about }, warn), (reply) => {
    hint(before.picture && (words.ended(before, given) || (route === "change" && "Saved.")) || "");
    return show((question = reply), { keepView, pick: picksNewBox ? reply.boxed_ids?.at(-1) : null });
  });
}

function edit({ id, name }, box, newName = name) {
  const [before, body] = [view, { request: requestId(), target: id, box, class: newName, seconds: seconds() }];
  exchange(() => deliver("edit", body, warn), async (reply) => {
    question = reply;
    const again = isEarlier() && (await ask(`history/${before.back + reply.history - before.history}`, null, warn));
    await show(again?.ok ? again.reply : reply, { keepView: true, pick: id, picksClass });
  });
}

// What is not sent yet is undone first.
const unsentStep = () => (surface.points.length ? () => surface.undoPoint() : module.undo?.(page));

function repeat(route, said) {
  if (!isSettled) return;
  exchange(() => deliver(route, { request: requestId() }, warn), (reply) => (hint(reply.changed && reply.changed !== reply.image ? `${said} in ${reply.changed}.` : `${said}.`), show((question = reply), { keepView: reply.kind === view.kind && !reply.box })));
}

// A class goes to the box that was picked, or else to the one in question, or else to the next.
function chooseClass(name) {
  if (surface.picked && picksClass) edit(surface.picked, surface.picked.box, name);
  else if (!module.onClass?.(page, name)) classes.current = name;
  update();
}

// The item's boxes, and by default the box in question. The question's module may show more.
function shapes() {
  const { boxed = [], boxed_classes, boxed_ids, boxed_sources, editable, class: asked, box } = page.view;
  const boxes = boxed.map((box, index) => {
    const [name, isUnseen] = [boxed_classes?.[index] ?? asked, boxed_sources?.[index] === "unasked"];
    const label = job.whole_images ? name + (isUnseen ? " (unchecked)" : "") : "";
    return { box, name, label, id: editable ? boxed_ids[index] : null, colour: classes.colour(name), dashed: isUnseen };
  });
  const own = { asked: box ? { box, label: job.whole_images && asked } : null, marks: [], ...modules[page.view.kind]?.shapes?.(page) };
  return { ...own, boxes: [...boxes, ...(own.boxes ?? [])] };
}

function render(pick = null) {
  const { boxes, asked, marks } = shapes();
  Object.assign(surface, { boxes, asked, marks }).render();
  surface.pick(pick);
  update();
}

async function show(next, { keepView = false, pick = null, picksClass: staysPicked = false } = {}) {
  if (next.classes?.length > job.classes.length) return location.reload(); // the job has gained some
  Object.assign(page, { view: next, state: modules[next.kind]?.begin?.(next) ?? {} });
  const { boxes, asked, pick: own } = shapes();
  isLoaded = await surface.show({ picture: next.photo ?? next.picture, size: next.size, boxes, asked, keepView });
  [view, module, picksClass] = [next, modules[next.kind] ?? {}, staysPicked || (next.entry !== undefined && !asked)];
  if (next.new_classes?.length && !keepView && !next.new_classes.includes(classes.current)) classes.current = next.new_classes[0];
  isPicking &&= keepView && staysPicked;
  surface.pick(own ?? (asked && !keepView ? null : pick));
  if (next.preload) new Image().src = next.preload + (next.photo ? "/photo" : "");
  failedLoads = next.picture && !isLoaded ? failedLoads + 1 : 0;
  if (failedLoads) warn(`${next.image} has not loaded. ${await whyNotLoaded(next.photo ?? next.picture)} Trying again…`);
  if (next.kind === "wait" || (failedLoads && !isEarlier())) timer = setTimeout(refresh, Math.min(300 * failedLoads || WAIT_MS, WAIT_MS));
  if (failedLoads && isEarlier()) timer = setTimeout(showEarlier, WAIT_MS, next.back);
  if (!isEarlier()) {
    if (next.result && next.result.task !== lastResult) showResult(byId("result"), next.result);
    lastResult = next.result?.task;
  }
  [isBusy, isSettled, surface.locked, shownAt] = [false, false, !isLoaded, performance.now()];
  update();
  setTimeout(() => {
    if (view !== next || isBusy) return;
    isSettled = true;
    if (!failedLoads) document.body.dataset.question = next.id ?? `entry ${next.entry}`;
  }, SETTLE_MS);
}

async function whyNotLoaded(address) {
  const reply = fetch(address, { headers: { Accept: "application/json" }, signal: AbortSignal.timeout(WAIT_MS) });
  return reply.then((response) => response.json()).then(({ detail }) => detail, () => "");
}

// A prompt is a text or a list of texts. In the last, {class} stands for the class's name.
function showPrompt() {
  const parts = [module.prompt?.(view, page.state) ?? words.pause(view)].flat();
  const [before, after] = module.prompt ? parts.pop().split("{class}") : [""];
  const name = after === undefined ? "" : (view.class ?? classes.current);
  byId("prompt").replaceChildren(...parts, before, element("b", { dir: "auto" }, name), after ?? "");
}

function update() {
  showPrompt();
  classes.mark(surface.picked && picksClass ? surface.picked.name : (view.class ?? classes.current));
  if (question) {
    byId("progress").textContent = words.progress(question, job.unit);
    Object.assign(byId("bar"), { max: question.progress.total || 1, value: question.progress.done });
  }
  byId("history").hidden = !isEarlier();
  if (isEarlier()) byId("given").textContent = words.given(view);
  surface.mode = (!isPicking && module.mode?.(page)) || "look";
  surface.aim(surface.pointer);
  Object.assign(document.body.dataset, { kind: view.kind, earlier: isEarlier() });
  actions.refresh();
}

// Each button keeps its place, so that a hurried hand never meets another. Equal ones are shared.
function addButtons() {
  const places = new Map();
  for (const [kind, { buttons = [] }] of Object.entries(modules)) {
    for (const button of buttons.filter(({ answer }) => !answer || (job.questions[kind] ?? [answer]).includes(answer))) {
      const place = `${button.key} ${button.text} ${button.answer}`;
      places.set(place, { ...places.get(place), [kind]: button });
    }
  }
  for (const byKind of places.values()) {
    const { key, text, answer: given, on, run = () => answer(given) } = Object.values(byKind)[0];
    actions.add("actions", {
      keys: [key],
      text: () => (typeof text === "function" ? text(page) : text),
      shown: () => !byKind.submit || view.kind === "submit",
      when: () => byKind[view.kind] && (!given || takes(given)) && (!byKind[view.kind].when || byKind[view.kind].when(page)),
      on: on ? () => on(page) : given && (() => view.given === given),
      run: () => run(page),
    });
  }
}

addButtons();
actions.add("actions", { keys: ["r"], text: "Try again", shown: () => view.kind === "refused", when: () => view.kind === "refused", run: refresh });
actions.add("actions", { keys: ["s"], text: job.whole_images ? "Skip the image" : "Skip", when: () => takes("skip"), on: () => view.given === "skip", run: () => answer("skip") });
actions.add("actions", { keys: ["u"], text: "Undo", when: () => unsentStep() || (!isEarlier() && question?.can_undo), run: () => (unsentStep() || (() => repeat("undo", "Undone")))() });
actions.add("actions", { keys: ["j"], text: "Redo", when: () => !isEarlier() && question?.can_redo, run: () => repeat("redo", "Redone") });
actions.add("actions", { keys: ["b", "arrowleft"], text: "History", when: () => (view.back ?? 0) < view.history, run: () => showEarlier((view.back ?? 0) + 1) });
actions.add("history", { keys: ["arrowright"], text: "Later", when: isEarlier, run: () => (view.back > 1 ? showEarlier(view.back - 1) : refresh()) });
actions.add("history", { keys: ["a"], text: "Remove this step", when: () => takes("again"), run: () => answer("again") });
actions.add("history", { keys: ["escape"], text: "Return", when: isEarlier, run: refresh });
if (job.whole_images) {
  const togglePicking = () => ((isPicking = !isPicking), (surface.points = []), surface.pick(null), update());
  actions.add("tools", { keys: ["e"], text: "Pick a box", when: () => takes("box"), on: () => isPicking, run: togglePicking });
  actions.add("tools", { keys: ["delete"], text: "Delete", when: () => surface.picked, run: () => edit(surface.picked, null) });
}
if (!job.has_masks) {
  const { dragDraws } = surface;
  const toggleDrag = () => (dragDraws[surface.pointerType] = !dragDraws[surface.pointerType]);
  actions.add("tools", { keys: ["m"], text: "Drag draws", on: () => dragDraws[surface.pointerType], run: toggleDrag });
}
addViewTools(actions, surface, job.has_masks);
actions.add("help", { keys: ["h"], text: "Guide", run: () => byId("guide").showModal() });

surface.addEventListener("draw", ({ detail: { box } }) => module.onDraw?.(page, box));
surface.addEventListener("move", ({ detail: { id, box } }) => (typeof id === "number" ? edit(surface.picked, box) : module.onMove?.(page, box, id)));
surface.addEventListener("point", ({ detail: { point, isOther } }) => module.onPoint?.(page, point, isOther));
surface.addEventListener("pick", () => ((picksClass = job.whole_images), update()));
surface.addEventListener("refuse", ({ detail: { why } }) => hint(why));
surface.svg.addEventListener("pointerdown", () => actions.refresh());
addEventListener("keydown", ({ key }) => key === "Escape" && !isEarlier() && !module.undo?.(page) && ((surface.points = []), surface.pick(null), update()));
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => (shownAt = performance.now())); // reading is not answering
}

rememberLink(document.body.dataset);
prepareGuide(job);
const refusal = (await deliverLeftovers(warn)).find(({ ok }) => !ok);
isBusy = false;
await refresh();
if (refusal) warn(`An answer from your last visit was not taken. ${refusal.reply.detail}`);
if (!stored((storage, home) => storage.getItem(`guided ${home}`))) byId("guide").showModal();
stored((storage, home) => storage.setItem(`guided ${home}`, "yes"));
