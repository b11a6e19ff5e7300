// The switches, the keyboard and the braid's legend, for the console and for the page that `split` writes.
"use strict";

const root = document.documentElement;
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

// A page that is opened from a file or in a preview may be denied storage.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch (error) {
    console.warn(error);
    return null;
  }
}

root.dataset.script = "";
for (const name of ["theme", "moves"]) {
  const kept = withStorage((storage) => storage.getItem(`unbraid-${name}`));
  if (kept) root.dataset[name] = kept;
}

function flip(name) {
  const dark = (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  const value = name === "theme" ? (dark ? "light" : "dark") : root.dataset[name] ? "" : "on";
  withStorage((storage) => storage.setItem(`unbraid-${name}`, value));
  if (value) root.dataset[name] = value;
  else delete root.dataset[name];
}

addEventListener("click", ({ target }) => {
  const control = target.closest("[data-switch]");
  if (control) flip(control.dataset.switch);
});

function trimLegend() {
  const isInView = ({ top, bottom }) => bottom > 80 && top < innerHeight;
  const inView = all(".braid-row").filter((row) => isInView(row.getBoundingClientRect()));
  const ids = new Set(inView.map((row) => `strand-${one("[data-item]", row).textContent}`));
  for (const entry of all(".legend .choice")) entry.classList.toggle("out-of-view", !ids.has(entry.id) && !one("#isolated"));
}
addEventListener("scroll", trimLegend);
addEventListener("resize", trimLegend);

function step(by) {
  const items = all("[data-item]").filter((item) => item.offsetParent);
  const now = items.indexOf(document.activeElement.closest("[data-item]"));
  const next = now < 0 ? items.find((item) => item.getBoundingClientRect().top > 0) : items[now + by];
  next?.focus();
}

// Whether a key is free to be a shortcut.
function isShortcut({ target, ctrlKey, metaKey, altKey }) {
  return !(ctrlKey || metaKey || altKey || one(":popover-open") || target.matches("textarea, input:not([type=checkbox])"));
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!isShortcut(event)) return void (key === "Escape" && !one(":popover-open") && target.blur());
  const bound = all("[data-key]").find((each) => each.dataset.key === key && each.getClientRects().length);
  if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (bound) bound.click();
  else return;
  event.preventDefault();
});
