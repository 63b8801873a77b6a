// Requests are repeated until the server answers, or fails on them several times.
// What was sent counts once, however often it is.
// Work that is not yet acknowledged stays in the browser's storage, and goes out on the next visit.

const RETRY_MS = 1000;
const MOST_FAILURES = 3;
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

// Resolves to `{ ok, reply }`, and `failed` if the fault is the server's.
// With a `body` it posts. `trouble` gets the reason for each delay.
export async function ask(route, body, trouble) {
  const headers = { "Content-Type": "application/json", Accept: "application/json" };
  const post = body && { method: "POST", body: JSON.stringify(body) };
  for (let failures = 0; ; ) {
    let why = "The server does not answer.";
    try {
      const response = await fetch(route, { ...post, headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
      const isAway = [502, 503, 504].includes(response.status); // a proxy's words for it, or a full disk
      const reply = await response.json().catch((error) => {
        if (response.ok || isAway) throw error;
        return { detail: `The request ${response.status < 500 ? "was refused" : "failed"} (${response.status}).` };
      });
      if (response.status < 500) return { ok: response.ok, reply };
      if (!isAway && ++failures === MOST_FAILURES) return { ok: false, failed: true, reply };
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
