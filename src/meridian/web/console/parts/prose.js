// The little of Markdown that makes a report easy to read. It makes no link and no image, and HTML stays text.

import { h } from "../lib/dom.js";

const ITEM = /^ {0,8}(?:[-*+]|\d{1,3}\.) /;
const HEADING = /^#{1,6} /;

export function inline(text) {
  return text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*)/).map((part, index) => {
    if (index % 2 === 0) return part;
    return part.startsWith("`") ? h("code", part.slice(1, -1)) : h("strong", part.slice(2, -2));
  });
}

export function prose(text) {
  const parts = text.split(/^ {0,8}```[\w+#-]*\r?$/m);
  const code = (part) => h("pre", part.replace(/^\n/, "").trimEnd());
  return h("div.prose", parts.map((part, index) => (index % 2 ? code(part) : blocks(part).map(block))));
}

function blocks(text) {
  const found = [];
  let open = null;
  for (const line of text.split(/\r?\n/)) {
    const kind = HEADING.test(line) ? "heading" : ITEM.test(line) ? "item" : line.startsWith("|") ? "table" : "text";
    if (!line.trim()) open = null;
    else if (open && (kind === open.kind ? kind !== "item" : kind === "text" && open.kind === "item")) {
      open.text += `\n${line}`;
    } else found.push((open = { kind, text: line }));
    if (kind === "heading") open = null;
  }
  return found;
}

function block({ kind, text }) {
  if (kind === "heading") return h("h3", inline(text.replace(HEADING, "")));
  if (kind === "table") return h("pre", text);
  if (kind === "text") return h("p", inline(text));
  const [marker] = text.match(ITEM);
  const bullet = h("span.bullet", marker.replace(/[-*+]/, "•"));
  return h("p.item", bullet, h("span", inline(text.slice(marker.length))));
}
