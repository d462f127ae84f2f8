// A run's files: each can be saved, and pictures are shown.

import { getBytes } from "./api.js";
import { el, fill } from "./dom.js";
import { longList, showLine } from "./values.js";
import { size } from "./words.js";

const PICTURES = new Map([
  ["png", "image/png"], ["jpg", "image/jpeg"], ["jpeg", "image/jpeg"], ["gif", "image/gif"],
  ["webp", "image/webp"], ["svg", "image/svg+xml"],
]);
const MOST_PICTURES = 12;
const LARGEST_PICTURE = 8 * 2 ** 20;
const SAVING_MS = 60000;

const pictureType = (file) => PICTURES.get(file.path.split(".").pop().toLowerCase());
const download = (runId, file) => getBytes(`runs/${runId}/files/${encodeURIComponent(file.path)}`);

// A data: address, because an SVG opened from a blob: one would have this page's origin.
async function drawPicture(runId, file, place) {
  const reader = new FileReader();
  const onerror = () => fill(place, el("p.quiet", "This file is not a picture."));
  reader.onload = () => fill(place, el("img", { src: reader.result, alt: file.path, onerror }));
  reader.readAsDataURL(new Blob([await download(runId, file)], { type: pictureType(file) }));
}

export function saveAs(name, contents) {
  const blob = new Blob([contents], { type: "application/octet-stream" });
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}

const save = async (runId, file) => saveAs(file.path.split("/").pop(), await download(runId, file));

export function showFiles(runId, files) {
  const isDrawable = (file) => file.url && pictureType(file) && file.bytes <= LARGEST_PICTURE;
  const pictures = files.filter(isDrawable).slice(0, MOST_PICTURES);
  return longList(el("ul.files"), files, "file", (file) => {
    const place = el("div.picture");
    const fail = (error) => fill(place, el("p.problem", `It cannot be fetched: ${error.message}.`));
    const onclick = () => save(runId, file).catch(fail);
    if (pictures.includes(file)) drawPicture(runId, file, place).catch(fail);
    return el("li",
      el("code", showLine(file.path)),
      el("span.quiet", size(file.bytes)),
      file.url
        ? el("button.small", { type: "button", "aria-label": `Save ${file.path}`, onclick }, "Save")
        : el("span.quiet", "too large to keep"),
      place);
  });
}
