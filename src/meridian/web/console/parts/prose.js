// Markdown, as read by marked. Nodes are built from its tokens: HTML stays text, and there is no link and no image.

import { h } from "../lib/dom.js";
import { coloured } from "../lib/syntax.js";
import { Lexer } from "../vendor/marked/index.js";

const LONGEST = 100000;

export function prose(text) {
  try {
    if (text.length <= LONGEST) return h("div.prose", nodes(Lexer.lex(text, { gfm: true })));
  } catch {
    // It is nested too deeply to read, and is shown as it is.
  }
  return h("div.prose", h("p", text));
}

const nodes = (tokens) => tokens.map(node);

function node(token) {
  const inside = () => (token.tokens ? nodes(token.tokens) : token.text);
  switch (token.type) {
    case "heading":
      return h(token.depth < 3 ? "h3" : "h4", inside());
    case "paragraph":
      return h("p", inside());
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, inside());
    case "br":
    case "hr":
      return h(token.type);
    case "text":
    case "escape":
      return inside();
    case "codespan":
      return h("code", token.text);
    case "code":
      return h(
        "pre",
        coloured(token.text.split("\n"), token.lang?.split(" ")[0]).map((line) => [line, "\n"]),
      );
    case "list":
      return h(
        token.ordered ? "ol" : "ul",
        { start: token.start },
        token.items.map((item) => h("li", nodes(item.tokens))),
      );
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token);
    case "link":
      return token.text === token.href ? token.text : [inside(), h("span.quiet", ` (${token.href})`)];
    case "space":
      return null;
    default:
      return token.block || token.type === "def" ? h("p", token.raw) : token.raw;
  }
}

function table({ header, rows }) {
  const row = (tag, cells) =>
    h(
      "tr",
      cells.map((cell) => h(tag, { style: { "text-align": cell.align } }, nodes(cell.tokens))),
    );
  return h(
    "div.wide",
    h(
      "table",
      row("th", header),
      rows.map((cells) => row("td", cells)),
    ),
  );
}
