// Makes a click do what the person aimed at, once, although the page changes under the pointer.
"use strict";

const DOUBLE_CLICK_MS = 600;
const REACTION_MS = 700;
const SLID_UNDER = "The page changed under the pointer, so nothing was done. Check the button, and click again.";

// The style sheet covers the spot of a click for a moment, which absorbs the second half of a double click.
let shieldTimer;
function shield({ clientX, clientY }) {
  root.style.setProperty("--click-x", `${clientX}px`);
  root.style.setProperty("--click-y", `${clientY}px`);
  root.dataset.shield = "";
  clearTimeout(shieldTimer);
  shieldTimer = setTimeout(() => delete root.dataset.shield, DOUBLE_CLICK_MS);
}

let pointer, unaimed;
function isUnderPointer(element) {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return pointer && left <= pointer.x && pointer.x <= right && top <= pointer.y && pointer.y <= bottom;
}

addEventListener("pointermove", ({ clientX, clientY, pointerType }) => {
  pointer = pointerType === "touch" ? null : { x: clientX, y: clientY };
  if (unaimed && !isUnderPointer(unaimed)) unaimed = null;
});

// Runs an update that the person did not ask for. Buttons that it moves ignore clicks until the person can have seen that.
function guardingButtons(update) {
  const placeOf = (button) => ["x", "y"].map((axis) => Math.round(button.getBoundingClientRect()[axis])).join();
  const buttons = () => all("main button").filter((each) => each.form && !each.closest("[popover]"));
  const places = new Map(buttons().map((button) => [button, placeOf(button)]));
  const aimedAt = buttons().find(isUnderPointer);
  update();
  for (const button of buttons().filter((each) => places.get(each) !== placeOf(each))) {
    button.animate({ pointerEvents: ["none", "none"] }, REACTION_MS);
    if (aimedAt && button !== aimedAt && isUnderPointer(button)) unaimed = button;
  }
}

document.addEventListener("click", (event) => {
  // A click without a count comes from the keyboard.
  const control = event.detail && event.target.closest("button:not([data-switch]), a[data-quiet], .braid-row");
  if (!control) return;
  shield(event);
  if (control !== unaimed) return;
  unaimed = null;
  event.preventDefault();
  showError(SLID_UNDER);
}, true);
