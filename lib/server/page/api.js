// The service. The token is kept for this tab only, and is never put in a cookie or an address.

import { readDocument } from "./json.js";

const TOKEN = "hatchway.token";
const TIMEOUT_MS = 30000;
// Longer than the default heartbeat. Where that is longer still, the stream is merely reopened.
const SILENCE_MS = 20000;
const CONNECT_MS = 5000;
const RETRY_MS = [250, 1000, 2000, 5000];

let clockSkewMs = 0;

export class Problem extends Error {
  // The status is 0 if there was no answer.
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

// By the service's clock, which is the one that requests expire by.
export const now = () => Date.now() + clockSkewMs;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Paths are relative, so that a proxy may put the service under a prefix.
async function send(path, { body, signal = AbortSignal.timeout(TIMEOUT_MS) } = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` };
  if (body) headers["Content-Type"] = "application/json";
  const options = { method: body ? "POST" : "GET", headers, body, signal, redirect: "error" };
  const response = await fetch(`v1/${path}`, options).catch(() => {
    throw new Problem(0, "the service does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("tokenrefused"));
  const problem = await response.json().catch(() => null);
  throw new Problem(response.status, problem?.detail ?? `the answer was ${response.status}`);
}

export const get = async (path) => readDocument(await (await send(path)).text());
export const getBytes = async (path) => (await send(path)).arrayBuffer();
export const post = (path, body) => send(path, { body });

export async function identify() {
  const me = await get("me");
  clockSkewMs = Date.parse(me.now) - Date.now();
  return me;
}

// EventSource cannot send a token.
async function readEvents(path, name, onEvent, stop) {
  let timer = setTimeout(() => stop.abort(), CONNECT_MS);
  const response = await send(path, { signal: stop.signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    clearTimeout(timer);
    timer = setTimeout(() => stop.abort(), SILENCE_MS);
    const events = (rest + piece.value).split("\n\n");
    rest = events.pop();
    for (const lines of events.map((event) => event.split("\n"))) {
      const field = (key) => lines.find((line) => line.startsWith(key))?.slice(key.length).trim();
      if (field("event:") === name) onEvent(readDocument(field("data:")));
    }
  }
}

// Follows a stream that starts with the whole state. `onLost` gets the failure, if any, of an
// attempt to open it that has brought nothing. Returns the function that ends it.
export function watch(path, name, onEvent, onLost) {
  let attempt = null;
  let isOver = false;
  async function follow() {
    for (let failures = 0; ; failures++) {
      if (isOver) return;
      let heard = false;
      attempt = new AbortController();
      const failure = await readEvents(path, name, (data) => {
        if (!isOver) onEvent(data);
        heard = true;
      }, attempt).catch((error) => error);
      if (heard) failures = 0;
      else if (!isOver) onLost(failure);
      await pause(RETRY_MS[Math.min(failures, RETRY_MS.length - 1)]);
    }
  }
  follow();
  return () => {
    isOver = true;
    attempt.abort();
  };
}
