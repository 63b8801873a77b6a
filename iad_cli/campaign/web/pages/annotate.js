// The annotator's page: it shows a question or an earlier answer, and sends what is done about it.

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
const DRAFT = "draft"; // the id of a pair's box until it is kept

const job = JSON.parse(document.body.dataset.about);
const hasObjects = job.kind === "objects";
const surface = new Surface(byId("stage"));
const classes = new Classes(byId("classes"), job.classes, hasObjects ? chooseClass : null);
const actions = new Actions((key) => classes.press(key));

let question; // the open one
let view = { answers: [] }; // that question, or the earlier answer that is being looked at
let draft = null;
let clicks = null; // while a mask is being mended: x, y, and whether that is on the object
let clicksRemove = false;
let shownAt, timer, hintTimer, lastResult;
let [isBusy, isSettled, isLoaded, isPicking, picksClass] = [true, false, false, false, false];
let failedLoads = 0;

const isEarlier = () => view.entry !== undefined;
const takes = (answer) => view.answers.includes(answer) && (isLoaded || !view.picture || ["skip", "again"].includes(answer));
const seconds = () => (performance.now() - shownAt) / 1000;
const warn = (text) => (byId("notice").textContent = text);

function hint(text) {
  byId("hint").textContent = text ?? "";
  clearTimeout(hintTimer);
  hintTimer = setTimeout(hint, HINT_MS);
}

// One request at a time: nothing can be done from when it leaves until its result is shown.
async function exchange(request, then) {
  if (isBusy) return;
  isBusy = surface.locked = true;
  clearTimeout(timer);
  delete document.body.dataset.question;
  let { ok, reply, failed } = await request();
  warn(ok ? "" : reply.detail + (failed && question ? " Your last step may not have been saved." : ""));
  if (ok) return then(reply);
  ({ ok, reply } = await ask("question", {}, warn));
  if (ok) return show((question = reply));
  warn("");
  await show({ kind: "refused", answers: [], detail: reply.detail });
}

const refresh = () => exchange(() => ask("question", {}, warn), (reply) => show((question = reply)));
const lookBack = (back) => exchange(() => ask(`history/${back}`, null, warn), (reply) => show(reply, { pick: reply.subject }));

function answer(given, fields = {}) {
  if (isBusy || !(isSettled || given === "box")) return;
  const [before, body] = [view, { answer: given, seconds: seconds(), ...fields }];
  const [route, about] = isEarlier() ? ["change", { request: requestId(), entry: view.entry }] : ["answer", { question: view.id }];
  exchange(() => deliver(route, { ...body, ...about }, warn), (reply) => {
    hint(before.picture && (words.ended(before, given) || (route === "change" && "Changed.")) || "");
    const drewOn = hasObjects && given === "box";
    return show((question = reply), drewOn ? { keepView: true, pick: reply.boxed_ids?.at(-1) } : {});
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

function undo() {
  if (surface.points.length) return surface.undoPoint();
  if (draft && !isEarlier()) return setDraft(null);
  if (clicks) return mend(clicks.length ? clicks.slice(0, -1) : null);
  if (!isSettled) return;
  const takeBack = async () => {
    const last = await ask("history/1", null, warn);
    return last.ok ? deliver("change", { request: requestId(), entry: last.reply.entry, answer: "again", seconds: 0 }, warn) : last;
  };
  exchange(takeBack, (reply) => (hint("Taken back."), show((question = reply), { keepView: reply.kind === view.kind && !reply.box })));
}

// A class goes to the box that was picked, or else to the one in question, or else to the next.
function chooseClass(name) {
  if (surface.picked && picksClass) edit(surface.picked, surface.picked.box, name);
  else if (takes("relabel")) answer("relabel", { class: name });
  else classes.current = name;
  update();
}

// Show the mask that some clicks give. With none, that is the one in question.
function mend(wanted) {
  const settle = (outline) => {
    clicks = wanted;
    Object.assign(surface, { asked: { outline }, marks: clicks ?? [] }).render();
    update();
  };
  if (isBusy || !wanted?.length) return isBusy || settle(view.outline);
  hint("Working it out. The first click takes longest.");
  exchange(async () => ({ ok: true, reply: await ask("preview", { question: view.id, clicks: wanted }, warn) }), ({ ok, reply }) => {
    [isBusy, surface.locked, document.body.dataset.question] = [false, false, view.id];
    hint(ok ? "" : reply.detail);
    if (ok) settle(reply.outline);
  });
}

function setDraft(box) {
  draft = box;
  surface.boxes = boxesOf(view);
  surface.render();
  surface.pick(DRAFT);
  update();
}

function boxesOf({ boxed = [], boxed_classes, boxed_ids, boxed_sources, editable, class: asked }) {
  const boxes = boxed.map((box, index) => {
    const [name, isUnasked] = [boxed_classes?.[index] ?? asked, boxed_sources?.[index] === "unasked"];
    const label = hasObjects ? name + (isUnasked ? " (unchecked)" : "") : "";
    return { box, name, label, id: editable ? boxed_ids[index] : null, colour: classes.colour(name), dashed: isUnasked };
  });
  return draft ? [...boxes, { id: DRAFT, box: draft, colour: "#ffea00" }] : boxes;
}

async function show(next, { keepView = false, pick = null, picksClass: staysPicked = false } = {}) {
  const isDrawn = next.kind === "draw";
  [clicks, clicksRemove] = [null, false];
  draft = isDrawn && next.answers.includes("box") ? (next.box ?? null) : null;
  const asked = next.outline ? { outline: next.outline } : next.box && !draft ? { box: next.box, label: hasObjects && next.class } : null;
  isLoaded = await surface.show({ picture: next.photo ?? next.picture, size: next.size, boxes: next.outline && next.box ? [{ box: next.box, colour: "#fff", dashed: true }] : boxesOf(next), asked, keepView });
  [view, picksClass] = [next, staysPicked || (next.entry !== undefined && !asked)];
  if (next.new_classes?.length && !keepView && !next.new_classes.includes(classes.current)) classes.current = next.new_classes[0];
  isPicking &&= keepView && staysPicked;
  surface.pick(draft ? DRAFT : asked && !keepView ? null : pick);
  if (next.preload) new Image().src = next.preload + (next.photo ? "/photo" : "");

  failedLoads = next.picture && !isLoaded ? failedLoads + 1 : 0;
  if (failedLoads) warn(`${next.image} has not loaded. ${await whyNotLoaded(next.photo ?? next.picture)} Trying again…`);
  if (next.kind === "wait" || (failedLoads && !isEarlier())) timer = setTimeout(refresh, Math.min(300 * failedLoads || WAIT_MS, WAIT_MS));
  if (failedLoads && isEarlier()) timer = setTimeout(lookBack, WAIT_MS, next.back);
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

function update() {
  const name = surface.picked && picksClass ? surface.picked.name : (view.class ?? classes.current);
  const said = view.kind === "refused" ? [view.detail, ""] : words.prompt({ ...view, isMending: clicks });
  const shown = words.namesAClass(said) ? (view.class ?? classes.current) : "";
  byId("prompt").replaceChildren(said[0], element("b", { dir: "auto" }, shown), said[1]);
  classes.mark(name);
  if (question) {
    byId("progress").textContent = words.progress(question, job.unit);
    Object.assign(byId("bar"), { max: question.progress.total || 1, value: question.progress.done });
  }
  byId("history").hidden = !isEarlier();
  if (isEarlier()) byId("given").textContent = words.given(view);
  surface.mode = clicks ? "point" : takes("box") && !isPicking ? "draw" : "look";
  surface.aim(surface.pointer);
  Object.assign(document.body.dataset, { kind: view.kind, earlier: isEarlier() });
  actions.refresh();
}

function addAnswer(keys, given, text) {
  actions.add("actions", { keys, text, when: () => takes(given) && !(clicks?.length && ["yes", "no"].includes(given)), on: () => view.given === given, run: () => answer(given) });
}

addAnswer(["1"], "yes", () => (view.kind === "submit" ? "Submit" : "Yes"));
addAnswer(["0"], "no", "No");
if (hasObjects) addAnswer(["n"], "done", "Nothing is missing");
if (job.kind === "boxes") {
  actions.add("actions", { keys: ["enter"], text: "Keep the box", when: () => draft, run: () => answer("box", { box: draft }) });
  addAnswer(["n"], "absent", () => (view.boxed?.length ? "No more here: finish" : "Not in this image"));
}
if (job.mends) {
  const keepOrBegin = () => (clicks?.length ? answer("mend", { clicks }) : mend(clicks ? null : []));
  actions.add("actions", { keys: ["enter"], text: () => (clicks?.length ? "Keep the mask" : "Mend"), when: () => takes("mend"), on: () => clicks, run: keepOrBegin });
  actions.add("tools", { keys: ["x"], text: "Clicks remove", when: () => clicks, on: () => clicksRemove, run: () => (clicksRemove = !clicksRemove) });
  addAnswer(["n"], "leave", "Leave as a box");
}
actions.add("actions", { keys: ["r"], text: "Try again", when: () => view.kind === "refused", run: refresh, hides: true });
addAnswer(["s"], "skip", hasObjects ? "Skip the image" : "Skip");
actions.add("actions", { keys: ["u"], text: "Undo", when: () => surface.points.length || (!isEarlier() && (draft || clicks || question?.history)), run: undo });
actions.add("actions", { keys: ["b", "arrowleft"], text: "Look back", when: () => (view.back ?? 0) < view.history, run: () => lookBack((view.back ?? 0) + 1) });

actions.add("history", { keys: ["arrowright"], text: "Later", when: isEarlier, run: () => (view.back > 1 ? lookBack(view.back - 1) : refresh()) });
actions.add("history", { keys: ["a"], text: "Take it back", when: () => takes("again"), run: () => answer("again") });
actions.add("history", { keys: ["escape"], text: "Return", when: isEarlier, run: refresh });

if (hasObjects) {
  const togglePicking = () => ((isPicking = !isPicking), (surface.points = []), surface.pick(null), update());
  actions.add("tools", { keys: ["e"], text: "Pick a box", when: () => takes("box"), on: () => isPicking, run: togglePicking });
  actions.add("tools", { keys: ["delete"], text: "Delete", when: () => surface.picked, run: () => edit(surface.picked, null) });
}
if (job.kind !== "masks") {
  const { dragDraws } = surface;
  const toggleDrag = () => (dragDraws[surface.pointerType] = !dragDraws[surface.pointerType]);
  actions.add("tools", { keys: ["m"], text: "Drag draws", on: () => dragDraws[surface.pointerType], run: toggleDrag });
}
addViewTools(actions, surface, job.kind === "masks");
actions.add("help", { keys: ["h"], text: "Guide", run: () => byId("guide").showModal() });

surface.addEventListener("draw", ({ detail: { box } }) => (hasObjects ? answer("box", { box, class: classes.current }) : setDraft(box)));
surface.addEventListener("move", ({ detail: { id, box } }) => (id === DRAFT ? setDraft(box) : edit(surface.picked, box)));
surface.addEventListener("point", ({ detail: { point, isOther } }) => mend([...clicks, [...point, isOther === clicksRemove]]));
surface.addEventListener("pick", () => ((picksClass = hasObjects), update()));
surface.addEventListener("refuse", ({ detail: { why } }) => hint(why));
surface.svg.addEventListener("pointerdown", () => actions.refresh());
addEventListener("keydown", ({ key }) => key === "Escape" && !isEarlier() && !draft && !clicks && ((surface.points = []), surface.pick(null), update()));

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
