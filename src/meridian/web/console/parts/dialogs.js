// Questions, forms, and word of how an action went.

import { h } from "../lib/dom.js";
import { inline } from "./prose.js";

export function toast(text, nextStep, kind) {
  const note = h("div.toast", { class: kind }, h("p", inline(text)), nextStep && h("p.quiet", inline(nextStep)));
  note.append(h("button.plain", { "aria-label": "Dismiss", onclick: () => note.remove() }, "×"));
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), kind ? 20000 : 6000);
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

/** A dialog. `act` gets the fields that are filled in; if it fails, the dialog stays, with the cause. */
export function ask({ title, body, verb, danger, act }) {
  const complaint = h("div.complaint", { role: "alert" });
  const submit = verb && h("button", { class: danger ? "danger" : "primary" }, verb);
  const close = h("button", { type: "button", onclick: () => dialog.close() }, verb ? "Back" : "Close");
  const form = h("form", { onsubmit, onkeydown }, h("h2", title), body, complaint, h("div.actions", close, submit));
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  (form.querySelector("textarea, input") ?? submit ?? close).focus();

  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit?.click();
  }

  async function onsubmit(event) {
    event.preventDefault();
    Object.assign(submit, { disabled: true, textContent: "Working…" });
    try {
      const said = await act(Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim())));
      dialog.close();
      toast(said);
    } catch (error) {
      if (!dialog.open) toast(error.message, error.nextStep, "failed");
      complaint.replaceChildren(h("p", inline(error.message)), h("p.quiet", inline(error.nextStep ?? "")));
    }
    Object.assign(submit, { disabled: false, textContent: verb });
  }
}

export const field = (label, control) => h("label.field", h("span", label), control);
