// How counts, times and states read.

import { el } from "./dom.js";

const TONES = {
  good: ["ok", "done", "approved", "verified"],
  bad: ["error", "failed", "denied", "invalid", "out_of_memory", "unresolved",
    "irreversible", "broken"],
  wary: ["stopped", "timeout", "over_budget", "unknown", "write", "escalation", "suspended"],
  busy: ["queued", "running", "planned", "plan"],
};

export const toneOf = (state) =>
  Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "plain";

export const badge = (state) => el(`span.badge.${toneOf(state)}`, state.replaceAll("_", " "));

export const count = (n, unit) => `${n.toLocaleString("en")} ${unit}${n === 1 ? "" : "s"}`;

export function span(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 1440) return `${Math.floor(minutes / 1440)} d ${Math.floor(minutes / 60) % 24} h`;
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

export function duration(ms) {
  if (ms >= 60000) return span(ms);
  return ms >= 1000 ? `${(ms / 1000).toFixed(1)} s` : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

export function size(bytes) {
  if (bytes < 1024) return count(bytes, "byte");
  const kib = bytes / 1024;
  return kib < 1024 ? `${kib.toFixed(1)} KiB` : `${(kib / 1024).toFixed(1)} MiB`;
}

export function moment(timestamp) {
  const style = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
  const text = new Date(timestamp).toLocaleString(undefined, style).replace(/\s/g, " ");
  return el("time", { datetime: timestamp, title: timestamp }, text);
}
