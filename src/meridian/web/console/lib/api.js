// The REST API, with a short memory, and the stream of events that clears it.

const FRESH_MS = 1500;
const MOST_KEPT = 40;
const NEW_TOKEN = {
  error: "The server has a new token, so nothing was sent",
  next_step: "What you typed is kept. Enter the token that the server printed, and try again.",
};

/** Sends `change` when the page should be drawn again, and `warning` for each one that the server gives. */
export const changes = new EventTarget();
const warned = new Set();
const recent = new Map();
const kept = new Map();
let stream = null;

export class ApiError extends Error {
  /** `body` is the whole reply, which for a merge that did not go through is its result. */
  constructor(status, body) {
    super(body.error);
    Object.assign(this, { status, body, nextStep: body.next_step });
  }
}

export const hasToken = () => Boolean(sessionStorage.getItem("token"));

export function setToken(token) {
  sessionStorage.setItem("token", token.trim().replace(/[^ -~]/g, "?"));
  changed();
}

export function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  history.replaceState(null, "", location.pathname);
  setToken(token);
}

/** Forget what was read, and have the page drawn again. */
export function changed() {
  recent.clear();
  redraw();
}

export function redraw() {
  changes.dispatchEvent(new Event("change"));
}

export function get(path, query) {
  return send(address(path, query)).then((response) => response.json());
}

/** Like `get`, but an answer of the last moments will do. */
export function read(path, query) {
  const key = address(path, query);
  for (const [old, entry] of recent) if (Date.now() - entry.at > FRESH_MS) recent.delete(old);
  if (!recent.has(key)) recent.set(key, { at: Date.now(), answer: get(path, query) });
  return recent.get(key).answer;
}

/** For what does not change, or should not while it is being read. */
export async function readOnce(path, query) {
  const key = address(path, query);
  if (!kept.has(key)) kept.set(key, await read(path, query));
  const answer = kept.get(key);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  return answer;
}

/** The warnings in a result are passed on from here, so that no action can forget them. */
export async function post(path, body = {}) {
  let result;
  try {
    result = await (await send(path, { method: "POST", body: JSON.stringify(body) })).json();
    return result;
  } catch (error) {
    result = error.body;
    throw error;
  } finally {
    [result?.warning, result?.warnings].flat().filter(Boolean).forEach(warn);
    changed();
  }
}

function warn(text) {
  warned.add(text);
  changes.dispatchEvent(new CustomEvent("warning", { detail: text }));
}

/** Listen for events after `cursor`, unless that is being done. EventSource could not send the token. */
export async function follow(cursor) {
  if (stream || document.hidden) return;
  stream = new AbortController();
  const options = { signal: stream.signal };
  try {
    const response = await send(address("events/stream", { after: cursor }), options);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      if (/[^:\n]/.test(part.value)) changed();
    }
  } catch {
    // The next refresh finds out why, and listens again.
  }
  await new Promise((resolve) => setTimeout(resolve, 1000));
  stream = null;
  changed();
}

// A browser allows six connections to a server, which hidden tabs must not use up.
document.addEventListener("visibilitychange", () => document.hidden && stream?.abort());

function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

async function send(path, options = {}) {
  if (!hasToken()) throw new ApiError(401, {});
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}`, "Content-Type": "application/json" };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new ApiError(0, { error: "The server does not answer", next_step: "Start `meridian web` again." });
  });
  for (const text of JSON.parse(response.headers.get("Meridian-Warnings") ?? "[]")) {
    // A page is read again and again, and its warnings would come each time.
    if (options.method === "POST" || !warned.has(text)) warn(text);
  }
  if (response.ok) return response;
  if (response.status === 401) throw new ApiError(401, NEW_TOKEN);
  throw new ApiError(response.status, await response.json().catch(() => ({ error: response.statusText })));
}
