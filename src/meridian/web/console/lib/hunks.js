// One file's patch, as lines with their numbers.

const KINDS = { "+": "added", "-": "removed", " ": "kept" };
const REMARKS = /^(?:new mode \d+|Binary files|new file mode 1[26]0000)/;
const WORDS = {
  "Binary files": "This file is binary.",
  "new file mode 120000": "This is a link.",
  "new file mode 160000": "This is a submodule.",
  "new mode 100755": "It is now executable.",
  "new mode 100644": "It is no longer executable.",
};

/**
 * A line is `{kind, before, after, text, marksCrlf}`. One of the kind `hunk` is git's own, such as a hunk's heading.
 * `marksCrlf` is set only if the lines do not all end alike, since a change of the ending is invisible otherwise.
 */
export function parsePatch(patch) {
  const [lines, remarks] = [[], []];
  let before, after;
  let inHeader = true;
  for (const line of patch.replace(/\n$/, "").split("\n")) {
    const start = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (start) [before, after, inHeader] = [Number(start[1]), Number(start[2]), false];
    // A file that becomes a link has a second header.
    else if (line.startsWith("diff --git ")) inHeader = true;
    // With diff.suppressBlankEmpty, git leaves out the space before an empty line.
    const kind = KINDS[line[0] ?? " "];
    const text = line.replace(/\r$/, "");
    if (inHeader) remarks.push(...(line.match(REMARKS) ?? []).map((remark) => WORDS[remark] ?? remark));
    else if (kind) {
      const numbers = { before: kind !== "added" && before++, after: kind !== "removed" && after++ };
      lines.push({ kind, ...numbers, text: text.slice(1), marksCrlf: text !== line });
    } else {
      if (line.startsWith("\\")) lines.at(-1).isUnended = true;
      lines.push({ kind: "hunk", text });
    }
  }
  const ended = lines.filter((line) => line.kind !== "hunk" && !line.isUnended);
  if (ended.length > 0 && ended.every((line) => line.marksCrlf)) {
    for (const line of ended) line.marksCrlf = false;
    remarks.push("Its lines end in CRLF.");
  }
  return { lines, remarks };
}
