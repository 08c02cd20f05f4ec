// Show where a search has matched.

import { h } from "./dom.js";

export const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{N}]{2,}/gu) ?? [];

/** The text as nodes, with these words marked. */
export function marked(text, words) {
  if (!words.length) return [text];
  const pattern = new RegExp(`(${words.toSorted((a, b) => b.length - a.length).join("|")})`, "giu");
  return text.split(pattern).map((part, index) => (index % 2 ? h("mark", part) : part));
}

/** Mark a hit's `words` in an element, and have the page scroll to the line that is most like its `snippet`. */
export function showHit(element, { words, snippet }) {
  const wanted = new Set(wordsOf(snippet));
  let [best, bestScore] = [element, 0];
  for (const node of textNodes(element)) {
    const lines = node.data.split(/(?<=\n)/).map((line) => {
      const own = new Set(wordsOf(line));
      const parts = marked(line, words);
      const score = [...own].filter((word) => wanted.has(word)).length + (parts.length > 1 ? wanted.size + 1 : 0);
      if (score <= bestScore) return parts;
      bestScore = score;
      const whole = h("span", parts);
      best = whole.querySelector("mark") ?? whole;
      return whole;
    });
    node.replaceWith(h("span", lines));
  }
  best.dataset.reveal = "hit";
  for (let at = best.closest("details"); at; at = at.parentElement?.closest("details")) at.open = true;
  return element;
}

function textNodes(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const found = [];
  while (walker.nextNode()) if (!walker.currentNode.parentElement.closest("summary")) found.push(walker.currentNode);
  return found;
}
