// What a person has typed and not sent. It outlasts a change of page, a reload and the tab.
// A field that has `data-draft="KEY"` is saved as it changes. The key names what the text is meant for.

const unsaved = new Map();
let prefix = "";

/** Drafts are kept apart by project, since several may be served on one port in turn. */
export function belongTo(projectRoot) {
  prefix = `draft ${JSON.stringify(projectRoot)} `;
}

/** The text, or null if there is no such draft. */
export const read = (key) => unsaved.get(key) ?? localStorage.getItem(prefix + key);

export function keysFrom(start) {
  const stored = Object.keys(localStorage).filter((key) => key.startsWith(prefix));
  const all = new Set([...stored.map((key) => key.slice(prefix.length)), ...unsaved.keys()]);
  return [...all].filter((key) => key.startsWith(start));
}

export const fieldOf = (key) =>
  [...document.querySelectorAll("[data-draft]")].find((each) => each.dataset.draft === key);

/** Add text to the end of a draft, and to its field if that is shown. */
export function append(key, text) {
  replace(key, [read(key), text].filter(Boolean).join("\n\n"));
}

export function replace(key, text) {
  const field = fieldOf(key);
  if (field) field.value = text;
  if (text) save(key, text);
  else remove(key);
}

export function remove(key) {
  unsaved.delete(key);
  localStorage.removeItem(prefix + key);
}

export function save(key, text) {
  try {
    localStorage.setItem(prefix + key, text);
    unsaved.delete(key);
  } catch {
    // The browser's storage is full. The text is still kept for as long as the tab is open.
    unsaved.set(key, text);
  }
}

export function listenForTyping() {
  const oninput = ({ target }) => {
    if (target.dataset.draft) save(target.dataset.draft, target.type === "checkbox" ? target.checked : target.value);
  };
  addEventListener("input", oninput, { capture: true });
  addEventListener("beforeunload", (event) => unsaved.size > 0 && event.preventDefault());
}
