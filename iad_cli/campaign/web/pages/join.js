// Somebody gives their name, or goes on under one that was used in this browser.

import { byId, element } from "./dom.js";
import { knownLinks, secret } from "./links.js";
import { ask } from "./outbox.js";

const warn = (text) => (byId("warning").textContent = text);
const known = knownLinks(document.body.dataset.key);

for (const [name, href] of known) byId("known").append(element("p", {}, element("a", { href }, "Go on as ", element("bdi", {}, name))));

document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const [start, name] = [byId("start"), event.target.elements.name.value];
  if (start.disabled) return;
  start.disabled = true;
  const { reply } = await ask("join", { name, secret: secret() }, warn);
  const link = reply.link ?? (reply.taken && known.get(name.trim()));
  if (link) location.assign(link);
  else warn(reply.detail);
  start.disabled = false;
});

addEventListener("input", () => warn(""));
