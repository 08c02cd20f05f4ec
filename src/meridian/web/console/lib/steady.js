// A button that acts at once must not slide under a click that was meant for another.
// One that has `data-steady` is disabled for a moment whenever it appears or moves.

const HOLD_MS = 800;

export function steadying(root, redraw) {
  const buttons = () => [...root.querySelectorAll("[data-steady]")];
  const before = new Map(buttons().map((each) => [each, positionOf(each)]));
  redraw();
  for (const button of buttons()) {
    if (before.get(button) !== positionOf(button)) hold(button);
    button.disabled = Boolean(button.held);
  }
}

/** The second click of a double click would act again, or press what the first has put under the pointer. */
export function ignoreDoubleClicks() {
  const onclick = (event) => {
    if (event.detail < 2 || !event.target.closest("button, .tick") || event.target.closest(".zoom, .more")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", onclick, { capture: true });
}

function positionOf(button) {
  const { x, y } = button.getBoundingClientRect();
  return `${Math.round(x)} ${Math.round(y)}`;
}

function hold(button) {
  clearTimeout(button.held);
  button.held = setTimeout(() => Object.assign(button, { held: null, disabled: false }), HOLD_MS);
}
