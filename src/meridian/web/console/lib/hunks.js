// One file's patch, as lines with their numbers.

const KINDS = { "+": "added", "-": "removed", " ": "kept" };
const REMARKS = /^(?:new mode \d+|Binary files|new file mode 1[26]0000)/;
const WORDS = { "Binary files": "binary", "new file mode 120000": "a link", "new file mode 160000": "a submodule" };

/** A line is `{kind, before, after, text}`. One of the kind `hunk` is git's own, such as the heading of a hunk. */
export function parsePatch(patch) {
  const [lines, remarks] = [[], []];
  let before, after;
  let inHeader = true;
  for (const line of patch.replace(/\r?\n$/, "").split(/\r?\n/)) {
    const start = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (start) [before, after, inHeader] = [Number(start[1]), Number(start[2]), false];
    // A file that becomes a link has a second header.
    else if (line.startsWith("diff --git ")) inHeader = true;
    const kind = KINDS[line[0]];
    if (inHeader) remarks.push(...(line.match(REMARKS) ?? []).map((remark) => WORDS[remark] ?? remark));
    else if (!kind) lines.push({ kind: "hunk", text: line });
    else {
      lines.push({
        kind,
        before: kind !== "added" && before++,
        after: kind !== "removed" && after++,
        text: line.slice(1),
      });
    }
  }
  return { lines, remarks };
}
