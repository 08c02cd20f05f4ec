import { h } from "../lib/dom.js";
import { attempt } from "./dialogs.js";

/** A box for a message. `send` gets the form's values, and the text stays in the box unless it succeeds. */
export function composer({ label, verb, send, options, focus }) {
  const box = h("textarea", {
    name: "text",
    rows: 1,
    placeholder: label,
    "aria-label": label,
    "aria-keyshortcuts": "s",
    "data-focus": focus,
    onkeydown,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    submit(event.target, send);
  };
  return h("form.composer", { key: "composer", onsubmit }, box, h("button.primary", verb), options);
}

function onkeydown(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

async function submit(form, send) {
  const box = form.elements.text;
  const typed = box.value;
  if (form.sending || !typed.trim()) return;
  form.sending = true;
  if (await attempt(() => send(Object.fromEntries(new FormData(form))))) box.value = box.value.replace(typed, "");
  form.sending = false;
}
