// Signing in and out, and which view the address names.

import { forgetToken, hasToken, identify, keepToken } from "./api.js";
import * as approvals from "./approvals.js";
import * as calls from "./calls.js";
import { byId, fill } from "./dom.js";
import * as journal from "./journal.js";
import * as runs from "./runs.js";

const VIEWS = [
  { name: "approvals", role: "approve", module: approvals },
  { name: "runs", role: ["run", "approve"], module: runs },
  { name: "calls", role: ["admin"], module: calls },
  { name: "journal", role: ["approve", "audit"], module: journal },
];
const FAREWELL = "hatchway.farewell";
const VIEW_LINK = /^#\/([a-z]+)(?:\/([0-9a-f]{16}(?:-e?\d+(?:\.\d+)?)?))?$/;
const REQUEST_LINK = /#request=([0-9a-f]{16})$/;
const TOKEN_SHAPE = /^[!-~]+$/;

let views = null; // those of the token's roles, once it is accepted

function route() {
  const linked = REQUEST_LINK.exec(location.hash)?.[1];
  if (linked) history.replaceState(null, "", `#/approvals/${linked}`);
  const [, name, id] = VIEW_LINK.exec(location.hash) ?? [];
  const current = views.find((view) => view.name === name) ?? views[0];
  for (const view of views) {
    byId(view.name).hidden = view !== current;
    byId(`${view.name}-tab`).setAttribute("aria-current", view === current && "page");
  }
  // An id means nothing to the view that stands in for one which this token lacks.
  const wanted = (current.name === name && id) || null;
  byId(current.name).classList.toggle("is-open", wanted !== null);
  current.module.show(wanted);
}

function setConnected(isConnected) {
  if (document.body.dataset.connected === String(isConnected)) return;
  if (document.body.dataset.connected === "false") journal.show();
  document.body.dataset.connected = isConnected;
  fill(byId("connection"), isConnected ? "Live" : "Connection lost. Retrying…");
}

function askForToken(problem) {
  byId("sign-in").hidden = false;
  fill(byId("sign-in-problem"), problem);
  byId("token").focus();
}

// Loading the page afresh leaves nothing behind of what the token could see.
function signOut(farewell) {
  forgetToken();
  sessionStorage.setItem(FAREWELL, farewell);
  location.reload();
}

function enter(me) {
  views = VIEWS.filter(({ role }) => !role || [role].flat().some((r) => me.roles.includes(r)));
  addEventListener("tokenrefused", () => signOut("Your token is no longer valid."), { once: true });
  fill(byId("me"), me.name, me.groups.length > 0 && ` (${me.groups.join(", ")})`);
  byId("token").value = "";
  byId("sign-in").hidden = true;
  byId("app").hidden = false;
  for (const view of views) {
    byId(`${view.name}-tab`).hidden = false;
    view.module.start(setConnected);
  }
  route();
}

async function signIn() {
  try {
    const me = await identify();
    if (!views) enter(me);
  } catch (error) {
    if (error.status === 401) forgetToken();
    askForToken(error.status === 401
      ? "That token is not valid. It may be expired, revoked, or from before the service restarted."
      : `Signing in failed: ${error.message}.`);
  }
}

// Moves a sign-in link's token out of the address, where Back or a glance would find it. A
// request's link that was waiting for the sign-in takes its place.
function takeLinkToken(previous = "") {
  const token = /^#token=(.*)/.exec(location.hash)?.[1];
  if (token === undefined) return false;
  history.replaceState(null, "", location.pathname + (REQUEST_LINK.exec(previous)?.[0] ?? ""));
  keepToken(token);
  return true;
}

function moveInList(event) {
  const rows = [...event.currentTarget.querySelectorAll("a.row")];
  const at = rows.indexOf(document.activeElement);
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: rows.length - 1 }[event.key];
  if (!rows[to]) return;
  event.preventDefault();
  rows[to].focus();
}

addEventListener("hashchange", (event) => {
  if (takeLinkToken(event.oldURL)) location.reload();
  else if (views) route();
});
for (const list of document.querySelectorAll(".list")) list.addEventListener("keydown", moveInList);
byId("sign-out").addEventListener("click", () => signOut(""));
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = byId("token").value.trim();
  if (!TOKEN_SHAPE.test(token)) return askForToken("That is not a token. Paste it alone.");
  keepToken(token);
  return signIn();
});

takeLinkToken();
if (hasToken()) signIn();
else askForToken(sessionStorage.getItem(FAREWELL));
sessionStorage.removeItem(FAREWELL);
