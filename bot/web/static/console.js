// Live updates, and forms and links that need no reload. Every page also works without this.
"use strict";

const POLL_MS = 1500;
const TYPING_MS = 250;
const DATE_TYPING_MS = 700;
const REFRESH_SECONDS = 60;
const NOTICE_MS = 12000;

let latestLoad = 0;
let busy = 0;
let shownSearch;
let shownAt = Date.now();
// Messages that left the thread while the Move dialog was open. They are still sent, so that the server refuses the move.
let takenMessages = [];

function show({ page }) {
  const selected = all(".select :checked");
  morph(one("main"), one("main", page));
  document.title = page.title;
  Object.assign(document.body.dataset, page.body.dataset);
  shownAt = Date.now();
  const taken = selected.filter((box) => !box.isConnected).map((box) => box.value);
  keepTicks(keptTicks().filter((id) => !taken.includes(id)));
  if (taken.length && one("#move:popover-open")) takenMessages.push(...taken);
  if (taken.length) showError("Someone has moved or deleted a message that you selected.");
  countSelected();
  trimLegend();
}

let noticeTimer;
function notify(...nodes) {
  one("#notice").replaceChildren(...nodes);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => one("#notice:not(:hover, :focus-within)")?.replaceChildren(), NOTICE_MS);
}

function showError(words) {
  const line = Object.assign(document.createElement("p"), { textContent: words, role: "alert" });
  const dialog = one(":popover-open");
  line.className = dialog ? "error" : "toast error";
  if (!dialog) return notify(line);
  one(".error", dialog)?.remove();
  dialog.append(line);
}

function withoutNotice(address) {
  const url = new URL(address);
  url.searchParams.delete("done");
  return url;
}

// Follows a link or sends a form, and shows the result in place.
async function go(url, { form, body, isStep } = {}) {
  const mine = ++latestLoad;
  busy++;
  if (body) form.ariaBusy = "true";
  try {
    const loaded = await load(url, body && { method: "POST", body });
    const { response, page } = loaded;
    if (response.ok && mine === latestLoad) {
      if (body) {
        one(":popover-open")?.hidePopover();
        for (const each of all("main form[method=post]")) each.reset();
        notify(...one("#notice", page).children);
      }
      history[isStep ? "pushState" : "replaceState"](null, "", withoutNotice(response.url) + location.hash);
      shownSearch = location.search;
      show(loaded);
    } else if (!response.ok) {
      // Once they have been told of the conflict, sending it again is their decision.
      if (response.status === 409) await refreshAfterConflict(form);
      showError(one("#problem", page)?.textContent ?? `The server answered ${response.status}.`);
    }
  } catch (error) {
    console.warn(error);
    showError("Cannot reach the console. Reload to see whether that went through.");
  } finally {
    busy--;
    if (form) form.ariaBusy = null;
  }
}

async function refreshAfterConflict(form) {
  const loaded = await load(location.href);
  if (!loaded.response.ok) return;
  const seen = one("[name=seen]", loaded.page)?.value;
  show(loaded);
  takenMessages = [];
  if (seen && form.elements.seen) form.elements.seen.value = seen;
}

// Waiting times and the like change with the clock alone, which the room's fingerprint does not show.
const isOld = () => Date.now() - shownAt > 1000 * (one("[data-refresh-seconds]")?.dataset.refreshSeconds ?? REFRESH_SECONDS);

async function watch() {
  try {
    if (!document.hidden && !busy) {
      const mine = latestLoad;
      const answer = await fetch(document.body.dataset.fingerprintUrl);
      if ([401, 403, 404].includes(answer.status)) return location.reload();
      one("#offline").hidden = answer.ok;
      if (answer.ok && ((await answer.text()) !== document.body.dataset.fingerprint || isOld())) {
        const loaded = await load(addressToRefresh());
        if ([403, 404].includes(loaded.response.status)) return location.reload();
        // Someone who became a moderator, or stopped being one, needs other sections too.
        const sections = one(".sections", loaded.page);
        if (sections && sections.childElementCount !== one(".sections").childElementCount) return location.reload();
        if (loaded.response.ok && mine === latestLoad) guardingButtons(() => keepingPlace(() => show(loaded)));
      }
    }
  } catch (error) {
    console.warn(error);
    one("#offline").hidden = false;
  }
  setTimeout(watch, POLL_MS);
}

// The ticks on a thread's other pages, which last until a form is sent or the selection is cancelled.
const ticksKey = `unbraid-ticks ${location.pathname}`;
const keptTicks = () => JSON.parse(withStorage(() => sessionStorage.getItem(ticksKey)) ?? "[]");
const keepTicks = (ids) => withStorage(() => sessionStorage.setItem(ticksKey, JSON.stringify(ids)));
const ticksElsewhere = () => keptTicks().filter((id) => !all(".select input").some((box) => box.value === id));
addEventListener("reset", () => keepTicks([]));
function restoreTicks() {
  const kept = keptTicks();
  // Only turning the page keeps them, so that none lingers unseen until a later visit.
  if (!document.referrer.startsWith(location.origin + location.pathname)) return keepTicks([]);
  for (const box of all(".select input")) box.checked = kept.includes(box.value);
  if (kept.length && one("#selecting")) one("#selecting").checked = true;
}

function countSelected() {
  const counter = one("#selected");
  const count = all(".select :checked").length + ticksElsewhere().length;
  one(".chosen-bar")?.classList.toggle("has-some", count > 0);
  if (counter) counter.value = count ? `${count} selected` : "Tick the messages to move";
}

// The row that was clicked stays under the pointer while the rows around it fold or unfold.
async function follow(link) {
  const row = link.closest(".braid-row") ?? all(".braid-row").find((each) => each.getBoundingClientRect().top > 80);
  const top = row?.getBoundingClientRect().top;
  await go(link.href, { isStep: true });
  if (row?.isConnected) scrollBy(0, row.getBoundingClientRect().top - top);
  else if (row) scrollTo(0, 0);
  const chosen = one(".legend [aria-current]");
  if (chosen && !link.closest(".legend")) one(".legend").scrollTop = chosen.offsetTop - 100;
}

let lastTicked;
addEventListener("click", (event) => {
  const { target } = event;
  const control = target.closest("a, button, input, label");
  const row = !control && getSelection().isCollapsed && target.closest(".braid-row");
  const link = row ? one("a[data-item]", row) : target.closest("a[data-quiet]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    follow(link);
  }
  if (target.matches(".select input")) {
    const boxes = all(".select input");
    const [first, last] = [boxes.indexOf(lastTicked), boxes.indexOf(target)].sort((a, b) => a - b);
    if (event.shiftKey && first >= 0) for (const box of boxes.slice(first, last + 1)) box.checked = target.checked;
    lastTicked = target;
    keepTicks([...ticksElsewhere(), ...all(".select :checked").map((box) => box.value)]);
  }
  if (target.dataset.copy) {
    getSelection().selectAllChildren(one(target.dataset.copy));
    // The clipboard's own interface is missing on a page without HTTPS.
    if (document.execCommand("copy")) target.textContent = "Copied";
  }
  countSelected();
});

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const isQuiet = form.matches("[data-quiet]");
  if (isQuiet || form.ariaBusy) event.preventDefault();
  if (form.ariaBusy) return;
  // A form that leads to another page is sent once, however long that page takes.
  if (!isQuiet) return void (form.ariaBusy = "true");
  const fields = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  if (submitter?.name) fields.set(submitter.name, submitter.value);
  for (const id of [...takenMessages.splice(0), ...(form.id === "selection" ? ticksElsewhere() : [])]) fields.append("messages", id);
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  if (form.method === "post") go(action, { form, body: fields });
  else go(`${action}?${fields}`).then(() => one("#braid") && (showsNewest() ? toEnd() : scrollTo(0, 0)));
});

// Back and Forward between the steps that `follow` took. A jump within the page needs nothing.
addEventListener("popstate", async () => {
  if (location.search === shownSearch) return;
  const row = rowInView();
  const top = row?.getBoundingClientRect().top;
  await go(location.href);
  if (row?.isConnected) scrollBy(0, row.getBoundingClientRect().top - top);
});

addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => (form.ariaBusy = null)));

let typing;
addEventListener("input", ({ target: { form, type } }) => {
  if (!form?.matches("[data-as-you-type]")) return;
  clearTimeout(typing);
  // A date that is half typed is invalid, since its year is below the field's minimum.
  typing = setTimeout(() => form.matches(":valid") && form.requestSubmit(), ["date", "time"].includes(type) ? DATE_TYPING_MS : TYPING_MS);
});

addEventListener("toggle", ({ target, newState }) => {
  if (!target.popover) return;
  takenMessages = [];
  if (newState === "open") one("input:not([type=hidden])", target)?.select();
  else one(".error", target)?.remove();
}, true);

// What was typed and abandoned must not come back.
addEventListener("beforetoggle", ({ target }) => {
  if (target.popover) for (const field of target.querySelectorAll("input:not([type=hidden]), textarea")) field.value = field.defaultValue;
}, true);

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!isShortcut(event)) return;
  if (key === "x") one(".select input", target.closest(".message") ?? document.head)?.click();
  else if (key === "/" && one("#search")) one("#search").select();
  else if (key === "/" && one("[data-key=t]")) location.href = `${one("[data-key=t]").href}#search`;
  else return;
  event.preventDefault();
});

addEventListener("DOMContentLoaded", () => {
  if (!document.body.dataset.fingerprint) return;
  history.replaceState(null, "", withoutNotice(location.href));
  notify(...one("#notice").children);
  restoreTicks();
  countSelected();
  const sections = one(".sections");
  sections.scrollLeft = one("[aria-current]", sections).offsetLeft - innerWidth / 3;
  shownSearch = location.search;
  trimLegend();
  setTimeout(watch, POLL_MS);
});
