// Syntax colours, by highlight.js. Its markup is read back into nodes, and is never given to the browser as markup.

import hljs from "../vendor/highlight/index.js";
import { h } from "./dom.js";

// Beyond these sizes, as in minified code, colouring would hold the page up.
const LONGEST_TEXT = 200000;
const LONGEST_LINE = 2000;
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };

export const languageOf = (path) => path.split(/[/.]/).at(-1).toLowerCase();

/** For each line, its nodes. The lines are read together, since a string or a comment may span several. */
export function coloured(lines, language) {
  const text = lines.join("\n");
  const isTooLong = text.length > LONGEST_TEXT || lines.some((line) => line.length > LONGEST_LINE);
  if (isTooLong || !hljs.getLanguage(language)) return lines.map((line) => [line]);
  const found = [[]];
  const scopes = [];
  for (const part of hljs.highlight(text, { language, ignoreIllegals: true }).value.split(/(<[^>]*>|\n)/)) {
    if (part === "\n") found.push([]);
    else if (part === "</span>") scopes.pop();
    else if (part.startsWith("<")) scopes.push(part.split('"')[1]);
    else if (part) {
      const plain = part.replace(/&[^;]+;/g, (entity) => ENTITIES[entity]);
      found.at(-1).push(scopes.length ? h("span", { class: scopes.at(-1) }, plain) : plain);
    }
  }
  return found;
}
