// A browser remembers the links that were opened in it, so that their holders can come back.

import { requestId, stored } from "./outbox.js";

const ofVisit = requestId() + requestId();

// Returns each name with its link, for the campaign with this `key`.
export const knownLinks = (key) => new Map(stored((storage) => JSON.parse(storage.getItem(`links ${key}`))) ?? []);

export function rememberLink({ key, name }) {
  stored((storage, home) => storage.setItem(`links ${key}`, JSON.stringify([...knownLinks(key).set(name, home)])));
}

// The server gives a name's link again to whoever sends the secret that it was first asked with.
export function secret() {
  const kept = stored((storage) => storage.getItem("secret")) ?? ofVisit;
  stored((storage) => storage.setItem("secret", kept));
  return kept;
}
