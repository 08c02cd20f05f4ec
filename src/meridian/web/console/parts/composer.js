// A box for a message. Its `draft` names whom the text is for, so text never passes to another reader by itself.

import { h } from "../lib/dom.js";
import * as drafts from "../lib/drafts.js";
import { attempt } from "./dialogs.js";

/**
 * `send` gets the form's values, and the text stays in the box unless it succeeds. Without `send`, nothing is sent.
 * `attached` is what goes with the text, which may then be empty. `options` are further controls.
 */
export function composer({ draft, label, verb, send, attached, options, focus }) {
  const properties = { name: "text", rows: 1, placeholder: label, "aria-label": label, "aria-keyshortcuts": "s" };
  const box = h("textarea", { ...properties, "data-draft": draft, "data-focus": focus, onkeydown }, drafts.read(draft));
  const onsubmit = (event) => {
    event.preventDefault();
    if (send) submit(event.target, send, Boolean(attached));
  };
  return h("form.composer", { key: draft, onsubmit }, attached, box, send && h("button.primary", verb), options);
}

function onkeydown(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

async function submit(form, send, mayBeEmpty) {
  const box = form.elements.text;
  const typed = box.value;
  if (form.sending || !(typed.trim() || mayBeEmpty)) return;
  form.sending = true;
  const sendAndClear = async () => {
    const said = await send(Object.fromEntries(new FormData(form)));
    // More may have been typed while it was on its way.
    drafts.replace(box.dataset.draft, box.value.replace(typed, ""));
    return said;
  };
  await attempt(sendAndClear);
  form.sending = false;
}
