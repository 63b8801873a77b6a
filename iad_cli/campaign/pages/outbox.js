// Requests are repeated until the server answers. What was sent counts once, however often it is.
// Work that is not yet acknowledged stays in the browser's storage, and goes out on the next visit.

const RETRY_MS = 1000;
const TIMEOUT_MS = 20_000;
const HOME = location.pathname.replace(/\/+/g, "/");
const UNSENT = `unsent ${HOME} `;

let unsent = 0;
addEventListener("beforeunload", (event) => unsent && event.preventDefault());

// A browser may refuse storage. Then the warning on leaving is all there is.
export function stored(use) {
  try {
    return use(localStorage, HOME);
  } catch {
    return undefined;
  }
}

export const requestId = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(36)).join("");

// Resolves to `{ ok, reply }`. With a `body` it posts. `trouble` gets the reason for each delay.
export async function ask(route, body, trouble) {
  const headers = { "Content-Type": "application/json", Accept: "application/json" };
  const post = body && { method: "POST", body: JSON.stringify(body) };
  for (;;) {
    let why = "The server does not answer.";
    try {
      const response = await fetch(route, { ...post, headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
      const reply = await response.json().catch((error) => {
        if (response.ok || response.status >= 500) throw error;
        return { detail: `The request was refused (${response.status}).` };
      });
      if (response.status < 500) return { ok: response.ok, reply };
      why = reply.detail ?? why;
    } catch {
      // The reason above stands.
    }
    trouble(`${why} ${unsent ? "Your answer is kept. " : ""}Trying again…`);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

export async function deliver(route, body, trouble, key = UNSENT + requestId()) {
  unsent += 1;
  stored((storage) => storage.setItem(key, JSON.stringify({ route, body })));
  const result = await ask(route, body, trouble);
  stored((storage) => storage.removeItem(key));
  unsent -= 1;
  return result;
}

// Resolves to the results of whatever an earlier visit left unsent.
export async function deliverLeftovers(trouble) {
  const results = [];
  for (const [key, text] of stored((storage) => Object.entries(storage)) ?? []) {
    if (!key.startsWith(UNSENT)) continue;
    const { route, body } = JSON.parse(text);
    results.push(await deliver(route, body, trouble, key));
  }
  return results;
}
