// The owner's gallery, with its filters in the address, and the list of steps that can be undone.

import { card } from "./cards.js";
import { byId, element } from "./dom.js";
import { Editor } from "./editor.js";
import { ask, deliver, requestId } from "./outbox.js";
import { Selection } from "./selection.js";

const job = JSON.parse(document.body.dataset.about);
const filters = byId("filters");
const editor = new Editor(job, job.has_masks && (await import("./masking.js")).Masking);
const selection = new Selection(job.classes, takeStep);
const warn = (text) => (byId("warning").textContent = text);
const wanted = () => new URLSearchParams(location.hash.slice(1));
let loads = 0;

async function load() {
  const [query, mine] = [wanted(), ++loads];
  delete document.body.dataset.loaded;
  for (const select of filters.elements) select.value = query.get(select.name) ?? "";
  const { ok, reply } = await ask(`gallery?${query}`, null, warn);
  if (mine !== loads) return;
  warn(ok ? "" : reply.detail);
  if (!ok) return;
  const page = Number(query.get("page"));
  if (page && page >= reply.pages) return turnTo(Math.max(reply.pages - 1, 0));
  byId("count").textContent = reply.count ? `Page ${page + 1} of ${reply.pages.toLocaleString()}; ${reply.count.toLocaleString()} in all` : "Nothing matches.";
  Object.assign(byId("earlier"), { disabled: !page, onclick: () => turnTo(page - 1) });
  Object.assign(byId("later"), { disabled: page + 1 >= reply.pages, onclick: () => turnTo(page + 1) });
  const ticks = selection.offer(reply.cards);
  const open = (each, place) => Object.assign(card(each, (name) => editor.classes.colour(name)), { onclick: () => editor.open(reply.cards, place) });
  byId("gallery").replaceChildren(...reply.cards.map((each, place) => element("div", {}, open(each, place), ticks[place])));
  await listSteps();
  document.body.dataset.loaded = true;
}

// After a refusal the selection stays, to be corrected.
async function takeStep(fields) {
  byId("selection").disabled = byId("gallery").inert = true;
  const { ok, reply } = await deliver("steps", { request: requestId(), ...fields }, warn);
  if (ok) await load();
  else warn(reply.detail);
  const undoing = ok && element("button", { onclick: () => undo(reply.step, undoing) }, "Undo");
  byId("done").replaceChildren(...(ok ? [element("bdi", {}, reply.text), " ", undoing] : []));
  byId("selection").disabled = byId("gallery").inert = false;
}

function turnTo(page) {
  const query = wanted();
  query.set("page", page);
  location.hash = query;
}

async function listSteps(before) {
  const { ok, reply } = await ask(before ? `steps?before=${before}` : "steps", null, warn);
  if (!ok) return;
  const rows = reply.map(({ number, text, undone }) => {
    const button = element("button", { disabled: undone, onclick: () => undo(number, button) }, undone ? "Undone" : "Undo");
    return element("li", { value: number }, element("bdi", {}, text), " ", button);
  });
  byId("steps")[before ? "append" : "replaceChildren"](...rows);
  Object.assign(byId("older"), { hidden: rows.length < 30, onclick: () => listSteps(reply.at(-1).number) });
}

async function undo(number, button) {
  button.disabled = true;
  byId("steps").inert = true; // the list moves, so a second click would undo the undoing
  const { ok, reply } = await ask(`steps/${number}/undo`, { request: requestId() }, warn);
  byId("done").replaceChildren();
  await load();
  if (!ok) warn(reply.detail);
  setTimeout(() => (byId("steps").inert = false), 400);
}

filters.addEventListener("change", () => (location.hash = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value))));
addEventListener("hashchange", load);
byId("editor").addEventListener("close", load);
await load();
