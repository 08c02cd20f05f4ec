// Elements are built from nodes and text, never from markup, so nothing that an agent wrote can become a tag.

const SVG_TAGS = new Set(["svg", "path"]);
const HANDLERS = ["onclick", "onsubmit", "onkeydown", "oninput", "ontoggle"];

/**
 * `h("a.row.quiet", {href}, ...children)`. The properties may be left out, and empty children are skipped.
 * `key` names an element among its siblings, so that `patch` keeps it when they come and go.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const { key, style, class: more, ...properties } = rest[0]?.constructor === Object ? rest.shift() : {};
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  properties.class = [...classes, more].filter(Boolean).join(" ") || null;
  for (const [name, value] of Object.entries(properties)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (isPresent(value)) element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
  if (style) for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  element.key = key;
  for (const child of present(rest)) element.append(child);
  return element;
}

/** Content that is costly to build, and so is built again only when `key` changes. */
export function memo(key, build) {
  return Object.assign(h("div.memo", { key }), { build });
}

/** Make `parent` hold these children. What is already there keeps its focus, selection, scroll and typed text. */
export function patch(parent, children) {
  patchChildren(parent, present([children]));
  built(parent);
}

/** The element, with the content of each `memo` in it built. */
export function built(element) {
  for (const each of element.querySelectorAll(".memo:empty")) patch(each, each.build());
  return element;
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;

function present(children) {
  const found = children.flat(Infinity).filter((child) => isPresent(child) && child !== "");
  return found.map((child) => (child instanceof Node ? child : new Text(child)));
}

function patchChildren(parent, wanted) {
  const identity = (node) => `${node.nodeName} ${node.key ?? ""}`;
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    return old ? patchNode(old, fresh) : fresh;
  });
  for (const unused of spare.values()) for (const node of unused) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patchNode(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether a <details> is open is the reader's choice.
    if (name === "open" || value === old.getAttribute(name)) continue;
    // The content security policy allows a style to be set only through the object.
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  if (!fresh.build) patchChildren(old, [...fresh.childNodes]);
  return old;
}
