// A key presses the control that carries it in `aria-keyshortcuts`, so a key works wherever its control is shown.
// No key changes anything by itself, since words that are meant for a box may be typed outside it.

import { placeOf } from "./places.js";

const STEPS = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1 };
const FIELDS = "input, textarea, select";

export const LEGEND = [
  ["1 2 3 4 5 6", "Inbox, spawns, timeline, missions, chat, search"],
  ["j k", "Next and previous row"],
  ["d r t c", "A spawn's work, report, transcript, checks"],
  ["t g d o", "A mission's tasks, graph, work, notes"],
  ["f", "Search a mission's tasks, or a large diff's files"],
  ["n", "New spawn, mission or chat"],
  ["s", "Write a message"],
  ["↑ ↓ Enter", "On a diff's line number: move, and comment"],
  ["m x", "Ask to merge, or to cancel"],
  ["Ctrl+Enter", "Confirm a dialog"],
  ["a", "Go to the approval that waits"],
  ["/", "Search"],
  ["l", "Light or dark"],
  ["Esc", "Leave a field, or go back to the list"],
  ["?", "This legend"],
];

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    if (event.target.matches(FIELDS)) {
      if (event.key === "Escape") event.target.blur();
    } else if (step(event) || press(event.key)) event.preventDefault();
  });
}

function step({ key, target }) {
  // Away from the list, the arrows scroll.
  if (!(key in STEPS) || (key.startsWith("Arrow") && !target.matches("[data-row]"))) return false;
  const rows = [...document.querySelectorAll("[data-row]")];
  const here = rows.includes(target) ? target : rows.find((row) => row.ariaCurrent);
  // If the row that the reader was on has left the list, the one that took its place is next.
  const resumed = rows.length && Math.min(placeOf(rows[0]).row ?? 0, rows.length - 1);
  const next = rows[here ? rows.indexOf(here) + STEPS[key] : resumed];
  if (!next && STEPS[key] > 0) document.querySelector("[rel=next]")?.click();
  next?.focus();
  if (next?.dataset.row === "opens") next.click();
  return true;
}

function press(key) {
  const controls = [...document.querySelectorAll("[aria-keyshortcuts]:not([inert] *)")];
  const control = controls.findLast((each) => each.ariaKeyShortcuts.split(" ").includes(key));
  // One stray key must never allow a command, so an approval only takes the focus.
  if (control?.matches(`${FIELDS}, .approval`)) control.focus();
  else control?.click();
  return Boolean(control);
}
