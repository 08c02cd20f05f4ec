// Syntax colours, by highlight.js. Its markup is read back into nodes, and is never given to the browser as markup.

import hljs from "../vendor/highlight/index.js";
import { h } from "./dom.js";

// Beyond these sizes, as in minified code, colouring would hold the page up.
const LONGEST_TEXT = 200000;
const LONGEST_LINE = 2000;
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };

export const languageOf = (path) => path.split(/[/.]/).at(-1).toLowerCase();

/** Like `coloured`, for lines from the middle of a file, which may begin inside a comment or a docstring. */
export function colouredExcerpt(lines, language) {
  const opener = missingOpener(lines, language);
  return opener ? coloured([opener, ...lines], language).slice(1) : coloured(lines, language);
}

/** A guess, from whether the first mark of that kind looks as if it closed one. */
function missingOpener(lines, language) {
  const isPython = hljs.getLanguage(language) === hljs.getLanguage("python");
  const at = lines.findIndex((line) => (isPython ? /"""/ : /\/\*|\*\//).test(line));
  if (at < 0) return null;
  if (!isPython) return /^\s*(\*\s.*)?\*\/\s*$/.test(lines[at]) ? "/*" : null;
  const [before, ...after] = lines[at].split('"""');
  const lead = [...lines.slice(0, at), before].join(" ").trim();
  const closes = after.length === 1 && !after[0].trim() && !/(^|[:=(,[]|\breturn)\s*[rfb]*$/.test(lead);
  return closes ? '"""' : null;
}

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
