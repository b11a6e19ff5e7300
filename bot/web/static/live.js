// Brings a page up to date under its reader, for the console and the public archive.
"use strict";

// Makes an element like a fresh one in place, so that focus, selections and typed text stay.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  // An open dialog keeps what its user saw, so that the server can tell if that is out of date.
  if (old.matches(":popover-open, form:has(:popover-open), output, input:is([type=date], [type=time]):focus, #day-in-view")) return;
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  // A form never turns into another one, or a button with the focus would change its meaning.
  const key = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? node.getAttribute?.("action") ?? ""}`;
  const spare = new Map();
  for (const node of old.childNodes) spare.set(key(node), [...(spare.get(key(node)) ?? []), node]);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(key(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  // Elements stay where they are and the space between them moves: moving an element takes its focus.
  let place = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    while (kept?.tagName && place && !place.tagName) place = place.nextSibling;
    if (kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? node, place);
  }
}

async function load(url, options) {
  const response = await fetch(url, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { response, page };
}

const isAtEnd = () => innerHeight + scrollY > document.documentElement.scrollHeight - 120;
const showsNewest = () => document.querySelector("[data-from-end]") !== null;
const toEnd = () => scrollTo(0, document.documentElement.scrollHeight);

// The first row that the bars at the top do not cover.
function rowInView() {
  const covered = Math.max(document.querySelector(".top")?.getBoundingClientRect().bottom ?? 0, 0);
  return [...document.querySelectorAll(".braid-row, .row, .message")].find((row) => row.getBoundingClientRect().bottom > covered);
}

// New messages push the oldest off the braid's last page, so someone who is reading those keeps that page.
function addressToRefresh() {
  const url = new URL(location.href);
  const first = document.querySelector(".braid-row");
  const isLastPage = first && !["before", "after", "date", "time", "thread"].some((name) => url.searchParams.get(name));
  if (isLastPage && !isAtEnd()) url.searchParams.set("after", BigInt(first.id.slice(1)) - 1n);
  return url;
}

// Runs an update, and leaves what is being read where it was. A reader at the newest message stays there.
function keepingPlace(update) {
  const follows = isAtEnd() && showsNewest();
  const row = scrollY > 0 && rowInView();
  const top = row && row.getBoundingClientRect().top;
  update();
  if (follows && showsNewest()) toEnd();
  else if (row?.isConnected) scrollBy(0, row.getBoundingClientRect().top - top);
  showDay();
}

function showDay() {
  const label = document.querySelector("#day-in-view");
  const row = label && rowInView();
  if (!row) return;
  label.textContent = row.dataset.day;
  // An hour that is typed alone then means that day.
  if (!label.parentNode.matches(":focus-within")) label.parentNode.elements.date.value = row.dataset.date;
}

addEventListener("scroll", showDay);
addEventListener("DOMContentLoaded", () => {
  if (showsNewest() && !location.hash) toEnd();
  showDay();
});
