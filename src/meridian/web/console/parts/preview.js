// The diff that a merge would bring. It is read once and then held, so what is decided on is what was on the screen.

import * as api from "../lib/api.js";
import { h, memo } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { diff } from "./diff.js";
import { button, empty, problem } from "./widgets.js";

let held = {};

addEventListener("hashchange", () => {
  if (location.hash.split(/[/?]/)[2] !== held.id) held = {};
});

/** The preview, or the error that reading it gave. It is read again when `version` changes, or if it is `live`. */
export async function load(collection, id, { version, live }) {
  const isCommenting = document.activeElement.closest(".comment");
  if (held.id === id && (isCommenting || (held.version === version && !live))) return held.preview;
  const path = `${collection}/${id}/preview`;
  const preview = await api.read(path).then(
    (answer) => ({ ...answer, path }),
    (error) => error,
  );
  held = preview instanceof Error ? {} : { id, version, preview };
  return preview;
}

export function reload() {
  held = {};
  api.changed();
}

export function size({ files }) {
  const total = (key) => files.reduce((sum, file) => sum + file[key], 0).toLocaleString("en");
  return [
    count(files.length, "file"),
    " ",
    h("span.plus", `+${total("added")}`),
    " ",
    h("span.minus", `−${total("removed")}`),
  ];
}

export function draw(preview, { isActive, commentsFor }) {
  if (preview instanceof Error) return problem(preview);
  const { state, files, target } = preview;
  if (state === "unknown") return empty(isActive ? "No change is known yet" : "The change is not known");
  if (!files.length) return isActive && empty("No file has changed so far");
  const titles = { open: `To merge into ${target}`, merged: `Merged into ${target}`, discarded: "Discarded" };
  const title = isActive ? "Changed so far" : (titles[state] ?? "Changed");
  const hint = commentsFor && h("span.quiet.hint", "Click a line's number to comment");
  // Its key is the change itself, so that what the reader has opened stays open when it is read again.
  preview.key ??= JSON.stringify(files);
  return [
    h(
      "div.diff-head",
      h("h2", title),
      h("span.quiet", size(preview)),
      hint,
      button("Reload", reload, { kind: "plain" }),
    ),
    memo(`${commentsFor} ${preview.key}`, () =>
      diff(files, { readWhole: (file) => readWhole(preview, file), commentsFor }),
    ),
  ];
}

async function readWhole(preview, file) {
  const { seen, files } = await api.get(preview.path, { only_file: file.number });
  if (seen === preview.seen && files[0].path === file.path) return files[0].patch;
  reload();
  throw new Error("The work or your branch has changed, so the diff was read again.");
}
