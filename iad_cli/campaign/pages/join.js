// Somebody gives their name. One that is taken is theirs only if they say so, or this browser knows it.

import { byId } from "./dom.js";
import { ask, stored } from "./outbox.js";

const warn = (text) => (byId("warning").textContent = text);

function enter(link) {
  stored((storage) => storage.setItem(`joined ${link}`, "yes"));
  location.assign(link);
}

document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const start = byId("start");
  if (start.disabled) return;
  start.disabled = true;
  const { ok, reply } = await ask("join", { name: event.target.elements.name.value }, warn);
  if (ok && (!reply.taken || stored((storage) => storage.getItem(`joined ${reply.link}`)))) enter(reply.link);
  else warn(reply.detail);
  start.disabled = false;
  Object.assign(byId("mine"), { hidden: !ok, onclick: () => enter(reply.link) });
});

addEventListener("input", () => (warn(""), (byId("mine").hidden = true)));
