// Where the reader is: how far each list or pane is scrolled, and which row they were on.
// A scrolling element has `data-place="NAME"`. Whenever that name is shown again, it is as it was left.

const places = new Map();

export function placeOf(element) {
  const name = element.closest("[data-place]")?.dataset.place;
  if (!places.has(name)) places.set(name, {});
  return places.get(name);
}

/** Run `redraw`, and then put the scroll and the focus where the reader expects them. */
export function keepingPlaces(root, redraw) {
  const all = (selector) => [...root.querySelectorAll(selector)];
  const focused = document.activeElement;
  const shown = new Map(
    all("[data-place]")
      .filter(isVisible)
      .map((each) => [each, each.dataset.place]),
  );
  for (const each of shown.keys()) remember(each);
  const reading = all("[data-follow]").filter((each) => each.scrollHeight - each.scrollTop - each.clientHeight > 40);
  const revealed = all("[data-reveal]");
  redraw();
  // A node that is moved among its siblings loses the focus.
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  for (const each of all("[data-place]").filter(isVisible)) {
    if (shown.get(each) !== each.dataset.place) restore(each, focused.matches("[data-row]"));
  }
  for (const each of all("[data-follow]")) if (!reading.includes(each)) each.scrollTop = each.scrollHeight;
  for (const each of revealed) if (!each.dataset.reveal) each.revealed = null;
  for (const each of all("[data-reveal]")) {
    if (each.revealed !== each.dataset.reveal) each.scrollIntoView({ block: "center", inline: "center" });
    each.revealed = each.dataset.reveal;
  }
  for (const each of all("[data-focus]")) {
    // Once only, and not while the reader is stepping through a list.
    if (!each.wasOffered && !document.activeElement.matches("[data-row]")) each.focus();
    each.wasOffered = true;
  }
}

const isVisible = (element) => element.clientHeight > 0;

function remember(scroller) {
  const rows = [...scroller.querySelectorAll("[data-row]")];
  const focused = rows.indexOf(document.activeElement);
  const row = focused >= 0 ? focused : rows.findIndex((each) => each.ariaCurrent);
  Object.assign(placeOf(scroller), { top: scroller.scrollTop, left: scroller.scrollLeft }, row >= 0 && { row });
}

function restore(scroller, wasOnARow) {
  const { top, left, row } = placeOf(scroller);
  scroller.scrollTo(left ?? 0, top ?? 0);
  if (top === undefined) scroller.querySelector("[data-row][aria-current]")?.scrollIntoView({ block: "center" });
  if (document.activeElement === document.body && (wasOnARow || row !== undefined)) {
    scroller.querySelectorAll("[data-row]")[row ?? 0]?.focus({ preventScroll: true });
  }
}
