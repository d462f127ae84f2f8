// The pane in which one request is read and decided. It is built for that request and never shows
// another, so a click or a key in it can reach no other.

import { post } from "./api.js";
import { el, fill } from "./dom.js";
import { newEditor } from "./editor.js";
import { print } from "./json.js";
import {
  badgeOf, describeBackground, describeOrigin, describeSubject, describeTask, describeVotes,
  titleOf,
} from "./request.js";
import { scroller, section, showArguments, showLine } from "./values.js";
import { count, toneOf } from "./words.js";

// Buttons that have just appeared ignore what was aimed at whatever was there before.
const ARMING_MS = 500;

const ENDINGS = {
  approved: "You approved this request.",
  changed: "You approved it with changes. It runs if they fit the tool's schema and rules.",
  denied: "You denied this request.",
  expired: "This request expired, and nothing was run for it.",
  gone: "This request no longer waits: it was decided elsewhere, or its run ended.",
};

export class Review {
  // `queue` has decided(ending), voted() and next().
  constructor(request, clock, queue) {
    this.request = request;
    this.queue = queue;
    this.heading = el("h2", { tabindex: -1 }, showLine(titleOf(request)));
    this.heading.classList.toggle("tool", request.kind === "call");
    this.subject = el("div", describeSubject(request));
    this.votes = el("div", describeVotes(request));
    this.unread = el("p.unread");
    this.problem = el("p.problem", { role: "alert" });
    this.actions = el("div.actions");
    const end = el("div.end");
    const body = scroller(el("div.sheet",
      describeOrigin(request), describeTask(request), this.subject, end, this.votes,
      describeBackground(request)));
    this.element = el("article.pane", { "data-request": request.request_id },
      el("header", el("div.sheet",
        el("a.back", { href: "#/approvals", "aria-label": "All requests" }),
        this.heading, badgeOf(request), clock)),
      body,
      el("footer", el("div.sheet", this.problem, this.unread, this.actions)));

    this.element.addEventListener("keydown", (event) => this.onKey(event), { capture: true });
    body.addEventListener("click", () => this.noteUnread());
    // The margin makes the end count as seen once it has been scrolled past.
    new IntersectionObserver((entries) => {
      this.runsOn = !entries.at(-1).isIntersecting;
      this.noteUnread();
    }, { root: body, rootMargin: "10000000px 0px 0px" }).observe(end);
    this.offerChoice();
  }

  // The same revision, so what is to be decided is as it was.
  recount(request) {
    const hadVoted = this.request.voted;
    this.request = request;
    fill(this.votes, describeVotes(request));
    if (request.voted === hadVoted) return;
    fill(this.subject, describeSubject(request));
    this.offerChoice();
  }

  noteUnread() {
    const cut = this.element.querySelectorAll(".more").length;
    const what = this.request.kind === "plan" ? "calls" : "arguments";
    fill(this.unread, !this.ending && [
      this.runsOn && `The ${what} continue below. `,
      cut > 0 && `${count(cut, "part")} of this request ${cut === 1 ? "is" : "are"} cut short.`,
    ]);
  }

  arm() {
    const mark = (isArmed) => {
      this.isArmed = isArmed;
      for (const button of this.actions.querySelectorAll("button"))
        button.setAttribute("aria-disabled", !isArmed);
    };
    mark(false);
    clearTimeout(this.arming);
    this.arming = setTimeout(() => mark(true), ARMING_MS);
  }

  // Whatever had the focus among the old buttons passes it to the heading, never to a new button.
  offer(...controls) {
    if (this.actions.contains(document.activeElement)) this.heading.focus();
    fill(this.problem);
    fill(this.actions, controls);
    this.arm();
    this.noteUnread();
  }

  button(classes, label, key, act) {
    const onclick = () => this.isArmed && !this.sending && act();
    const button = el(`button${classes}`, { type: "button", onclick }, label);
    if (key) button.setAttribute("aria-keyshortcuts", key);
    return button;
  }

  offerChoice() {
    const { kind, own, voted, calls, arguments: given } = this.request;
    if (own) return this.offer(el("p.status", "This is your own request. Another must decide it."));
    const deny =
      this.request.may_deny && this.button(".deny", "Deny", "d", () => this.offerDenial());
    if (!this.request.may_approve) {
      return this.offer(el("p.status", deny
        ? "Approving this takes a reviewer's own token."
        : "This is for reviewers of another group."), deny);
    }
    const edit =
      kind === "call" && given.size > 0 && this.button("", "Edit", "e", () => this.offerEdit());
    if (voted) {
      return this.offer(el("p.status.good", "You approved. It waits for other reviewers."),
        edit, deny, this.button("", "Next request", "n", () => this.queue.next()));
    }
    const toMake = calls?.filter((call) => call.state !== "done");
    const label = kind === "plan" ? `Approve ${count(toMake.length, "call")}` : "Approve";
    return this.offer(edit, deny,
      this.button(".primary", label, "a", () => this.send("approved", [["approved", true]])));
  }

  cancelButton() {
    return this.button("", "Cancel", "Escape", () => {
      fill(this.subject, describeSubject(this.request));
      this.offerChoice();
      this.heading.focus();
    });
  }

  offerDenial() {
    const reason = el("input", {
      type: "text", maxlength: 1000, autocomplete: "off", enterkeyhint: "send",
      placeholder: "Reason, which the program will read", "aria-label": "Reason for denying",
    });
    const deny = () =>
      this.send("denied", [["approved", false], ["reason", reason.value.trim() || null]]);
    reason.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing && !this.sending) deny();
    });
    this.offer(reason, this.cancelButton(), this.button(".danger", "Deny request", null, deny));
    reason.focus();
  }

  offerEdit() {
    const editor = newEditor(this.request);
    const approve = () => {
      try {
        this.edited = editor.result();
        this.send("changed", [["approved", true], ["modified_arguments", this.edited]]);
      } catch (error) {
        fill(this.problem, error.message);
      }
    };
    fill(this.subject, editor.element);
    this.offer(this.cancelButton(), this.button(".primary", "Approve with changes", null, approve));
    editor.focus();
  }

  send(ending, members) {
    const id = this.request.request_id;
    const fail = (error) => fill(this.problem, error.status
      ? `Your decision was not taken: ${error.message}.`
      : "The service did not answer, so your decision may not have reached it.");
    const read = [["request_id", id], ["revision", this.request.revision ?? 0]];
    this.sending = post(`approvals/${id}`, print(new Map([...read, ...members])))
      .then((response) => response.json())
      .then(({ waiting }) => (waiting ? this.queue.voted() : this.queue.decided(ending)), fail)
      .finally(() => (this.sending = null));
  }

  // The request stays on show, so that its successor does not take its place unasked.
  end(ending) {
    const id = this.request.request_id;
    const hadFocus = this.element.contains(document.activeElement);
    const isMine = ending !== "gone" && ending !== "expired";
    const tone = toneOf(ending === "changed" ? "approved" : ending);
    const status = el(`p.status.${tone}`, { tabindex: -1 }, ENDINGS[ending]);
    const next = el("button", { type: "button", "aria-keyshortcuts": "n" }, "Next request");
    next.addEventListener("click", (event) => event.detail < 2 && this.queue.next());
    this.ending = ending;
    if (ending === "changed")
      fill(this.subject, section("Arguments, as you changed them", showArguments(this.edited, id)));
    else if (this.subject.querySelector(".editor"))
      fill(this.subject, describeSubject(this.request));
    if (isMine) fill(this.problem);
    fill(this.votes); // the last count that was heard of is not the final one
    fill(this.actions, status, next);
    this.noteUnread();
    // Someone who was typing a reason may type on: their letters are not shortcuts.
    this.ignoresKeys = !isMine;
    if (hadFocus) status.focus();
  }

  onKey(event) {
    const isTyping = event.target.matches("input, textarea");
    // A key that is held down has done its one thing.
    if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || this.ignoresKeys) return;
    if (isTyping && event.key !== "Escape") return;
    const button = [...this.actions.children].find((control) =>
      control.getAttribute("aria-keyshortcuts") === event.key);
    if (!button) return;
    event.preventDefault();
    // No single key approves.
    if (event.key === "a") button.focus();
    else button.click();
  }
}
