// Questions, forms, and word of how an action went.

import { h } from "../lib/dom.js";
import * as drafts from "../lib/drafts.js";
import { advice, withLinks } from "./advice.js";

const NEWS_MS = 8000;

// A dialog is about the page that it was opened on. What was typed in it is kept as a draft.
addEventListener("hashchange", () => document.querySelector("dialog")?.close());

/** `kind` is "failed" or "waiting", for an error or a warning. Those stay until they are dismissed. */
export function toast(text, nextStep, kind) {
  const all = document.getElementById("toasts");
  [...all.children].find((each) => each.text === text)?.remove();
  const note = h("div.toast", { class: kind }, h("p", advice(text)), nextStep && h("p.quiet", advice(nextStep)));
  note.append(h("button.plain", { "aria-label": "Close", onclick: () => note.remove() }, "×"));
  all.append(Object.assign(note, { text }));
  if (!kind) setTimeout(() => note.remove(), NEWS_MS);
}

/** Run an action, and tell the person what it returns or why it failed. Returns whether it worked. */
export async function attempt(action) {
  try {
    const said = await action();
    if (typeof said === "string") toast(said);
    return true;
  } catch (error) {
    toast(error.message, error.nextStep, "failed");
    return false;
  }
}

/**
 * A dialog. `act` gets the fields that are filled in; if it fails, the dialog stays, with the cause.
 * With `draft`, what is typed is kept under that name until `act` has worked.
 */
export function ask({ title, body, verb, danger, draft, act }) {
  const complaint = h("div.complaint", { role: "alert", onclick: (event) => event.target.href && dialog.close() });
  const submit = verb && h("button", { class: danger ? "danger" : "primary" }, verb);
  const close = h("button", { type: "button", onclick: () => dialog.close() }, verb ? "Back" : "Close");
  const actions = h("div.actions", close, submit);
  const form = h("form", { onsubmit, onkeydown }, h("h2", title), h("div.dialog-body", body), complaint, actions);
  const dialog = h("dialog", { "aria-label": title }, form);
  const kept = draft ? [...form.querySelectorAll("[name]:not([data-fresh])")] : [];
  const forget = () => kept.forEach((each) => drafts.remove(each.dataset.draft));
  if (restore(kept, draft))
    actions.prepend(h("button.plain.reset", { type: "reset", onclick: forget }, "Clear the draft"));
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  // A key may have opened it by accident, and the next key must not confirm it.
  (form.querySelector("[autofocus]") ?? close).focus();

  function onkeydown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    submit?.click();
  }

  async function onsubmit(event) {
    event.preventDefault();
    Object.assign(submit, { disabled: true, textContent: "Working…" });
    complaint.replaceChildren();
    try {
      const said = await act(valuesOf(form));
      forget();
      dialog.close();
      toast(said);
    } catch (error) {
      if (!dialog.open) toast(error.message, error.nextStep, "failed");
      complaint.replaceChildren(h("p", (error.quotesOutput ? withLinks : advice)(error.message)), h("p.quiet", advice(error.nextStep ?? "")));
    }
    Object.assign(submit, { disabled: false, textContent: verb });
  }
}

function valuesOf(form) {
  const filled = [...new FormData(form)].filter(([, text]) => text.trim());
  const typed = ([name, text]) => [name, form.elements.namedItem(name).type === "number" ? Number(text) : text];
  return Object.fromEntries(filled.map(typed));
}

/** Make these fields drafts, and fill them in. Returns whether any had been typed in before. */
function restore(fields, draft) {
  let found = false;
  for (const each of fields) {
    each.dataset.draft = `${draft} ${each.name}`;
    const text = drafts.read(each.dataset.draft);
    if (text === null) continue;
    found = true;
    if (each.type === "checkbox") each.checked = text === "true";
    else each.value = text;
  }
  return found;
}

export const field = (label, control) => h("label.field", h("span", label), control);

export const numberField = (label, name, properties) => field(label, h("input", { name, type: "number", min: 0, ...properties }));

export const dollarsField = (properties) => numberField("Limit in USD", "max_cost", { min: 0.000001, step: "any", placeholder: "No limit", ...properties });

export const tick = (label, properties) => h("label.tick", h("input", { type: "checkbox", ...properties }), label);
