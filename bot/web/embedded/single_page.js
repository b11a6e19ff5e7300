// Draws the page that `split` writes. What is shown is in the address, so Back and bookmarks work.

const THREADS_A_PAGE = 100;
const SCREENFUL = 20;
const MAX_BARS = 120;
const STATES = ["resolved", "answered", "unanswered", "discussion"];
const ESCAPES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;" };
const rooms = [];
let pageSize, hues, room, place;

// Every value in an html`` template is escaped, unless html`` or single_page.py made it.
class Html extends String {}
const escaped = (value) => String(value).replace(/[&<>"']/g, (sign) => ESCAPES[sign]);
const piece = (value) =>
  value instanceof Html ? value : Array.isArray(value) ? value.map(piece).join("") : value || value === 0 ? escaped(value) : "";
const html = (parts, ...values) => new Html(parts.reduce((made, part, at) => made + piece(values[at - 1]) + part));

const figure = (count) => count.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${figure(count)} ${count === 1 ? one : many}`;
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const hue = (number) => hues[number % hues.length];
const iso = (seconds) => new Date(seconds * 1000).toISOString();
const hour = (seconds) => iso(seconds).slice(-13, -8);
const dates = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
// An IRC log that names no date is set in 1970.
const isDated = (seconds) => !iso(seconds).startsWith("1970");
const day = (seconds) => (isDated(seconds) ? dates.format(seconds * 1000) : "");
const time = (seconds, words = hour(seconds)) => html`<time title="${day(seconds)} ${hour(seconds)} UTC">${words}</time>`;
const badge = ({ state, label }) => html`<span class="state ${state}">${capital(label)}</span>`;
const strandOf = (packed) => ({ thread: Math.floor(packed / 32), lane: (packed % 32) >> 2, above: packed & 2, below: packed & 1 });

function roomOf(source) {
  const data = JSON.parse(source.textContent);
  const threads = new Map();
  const messages = data.messages.map(([time, person, number, text, strands], row) => {
    const [name, sender] = data.people[person];
    return { row, time, name, sender, number, text, strands };
  });
  const partOf = ([role, label, row, text]) => ({ role, label, message: messages[row], text: new Html(text) });
  for (const [number, title, state, label, confident, quotes, main] of data.threads) {
    const parts = quotes.map(partOf);
    threads.set(number, { number, title: new Html(title), state, label, confident, parts, main: parts[main], messages: [] });
  }
  for (const message of messages) threads.get(message.number).messages.push(message);
  const shares = Object.fromEntries(STATES.map((state) => [state, data.threads.filter((each) => each[2] === state).length]));
  return { messages, threads, shares, recoloured: data.recoloured };
}

function address(values) {
  const given = Object.entries({ room: place.room, ...values }).filter(([, value]) => value || value === 0);
  return `#${new URLSearchParams(given)}`;
}
const here = (changes) => address({ ...place, at: null, from: null, ...changes });
const within = (value, count) => Math.min(Math.max(Math.floor(value) || 0, 0), Math.max(count - 1, 0));
const pageOf = (message) => Math.floor(message.row / pageSize) + 1;
const threadAddress = ({ number }, message) => address({ view: "thread", thread: number, at: message?.row });
const braidAddress = (message) => address({ page: pageOf(message), thread: message.number, at: message.row });

// One page of a list, and the links to the others.
function paged(items, size, wanted = place.page - 1) {
  const pages = Math.ceil(items.length / size);
  const page = within(wanted, pages) + 1;
  const link = (to, words, key) => html`<a class="button" data-key="${key}" href="${here({ page: to })}">${words}</a>`;
  const pager = html`<nav class="pager" aria-label="Pages">${page > 1 && link(page - 1, "Previous", "p")}
    <span>Page ${figure(page)} of ${figure(pages)}</span>${page < pages && [link(page + 1, "Next", "n"), link(pages, "Last")]}</nav>`;
  return [items.slice((page - 1) * size, page * size), pages > 1 && pager];
}

function segments(label, choices) {
  const link = ([words, href, current, key]) => html`<a href="${href}" data-key="${!current && key}"${current && html` aria-current="true"`}>${words}</a>`;
  return html`<nav class="segments" aria-label="${label}">${choices.map(link)}</nav>`;
}

const said = ({ message, text }) => html`<bdi class="who">${message.name}</bdi> <bdi>${text}</bdi>`;
const speaker = ({ name, sender }) => html`<span class="speaker" title="${sender}"><bdi>${name}</bdi></span>`;
const body = ({ text }) => html`<div class="text" dir="auto">${new Html(text)}</div>`;
const sendersOf = (thread) => [...new Set(thread.messages.map((message) => message.sender))];

function answerTag(message) {
  const { parts, confident } = room.threads.get(message.number);
  const part = parts.find((each) => each.role === "answer" && each.message === message);
  return part && html`<span class="tag${confident && " chosen"}">${part.label}</span>`;
}

function about(thread) {
  const [{ time: start }] = thread.messages;
  return html`<p class="about"><span class="number">${thread.number}</span> ${badge(thread)}<span>${counted(thread.messages.length, "message")},
    ${counted(sendersOf(thread).length, "person", "people")} · ${time(start, `${day(start)} ${hour(start)}`)}</span></p>`;
}

function summary(thread, link) {
  const entry = (part) => html`<dt class="role-${part.role}">${part.label}</dt><dd><a href="${link(part.message)}">${said(part)}</a></dd>`;
  return thread.parts.length > 0 && html`<dl class="summary card">${thread.parts.map(entry)}</dl>`;
}

// The whole log as bars. A bar is as high as its messages turn back to an earlier thread, and leads to where most do.
function overview(shown) {
  const turnsBack = ({ row, number, strands }) => number !== room.messages[row - 1]?.number && strandOf(strands.at(-1)).above > 0;
  const size = Math.max(SCREENFUL, Math.ceil(room.messages.length / MAX_BARS));
  room.bars ??= Array.from({ length: Math.ceil(room.messages.length / size) }, (_, at) => {
    const own = room.messages.slice(at * size, (at + 1) * size);
    const turns = own.map(turnsBack);
    const ahead = turns.map((_, from) => turns.slice(from, from + SCREENFUL).filter(Boolean).length);
    const most = Math.max(...ahead);
    return { own, turns: turns.filter(Boolean).length, most, peak: own[ahead.indexOf(most)] };
  });
  const highest = Math.max(1, ...room.bars.map((bar) => bar.turns));
  const leadTo = ({ peak }) => here({ page: pageOf(peak), from: peak.row, thread: null });
  const bar = (each, at) => {
    const height = 2 + (22 * each.turns) / highest;
    const isShown = each.own[0].row <= shown.at(-1).row && each.own.at(-1).row >= shown[0].row;
    return html`<a href="${leadTo(each)}" tabindex="-1" class="${isShown && "shown"}"><title>${day(each.peak.time)} ${hour(each.peak.time)}</title>
      <rect x="${at}" width="1" height="24"/><rect x="${at + 0.12}" y="${24 - height}" width="0.76" height="${height}"/></a>`;
  };
  const best = room.bars.reduce((a, b) => (b.most > a.most ? b : a));
  return room.bars.length > 4 && html`<div class="overview">
    <svg viewBox="0 0 ${room.bars.length} 24" preserveAspectRatio="none" aria-hidden="true">${room.bars.map(bar)}</svg>
    ${best.most > 0 && html`<a data-key="m" href="${leadTo(best)}">Go to the most tangled part</a>`}</div>`;
}

function braidView() {
  const [shown, pager] = paged(room.messages, pageSize);
  const threads = [...new Set(shown.map((message) => message.number))].map((number) => room.threads.get(number));
  const strandHue = (number) => room.recoloured[pageOf(shown[0]) - 1][number] ?? hue(number);
  const picked = room.threads.get(Number(place.thread));
  const lit = (number) => number === picked?.number && " lit";
  const pick = (number) => here({ thread: lit(number) ? null : number });
  const drawn = (strands, own) => html`<span class="strands">${strands.map(({ thread, lane, above, below }) =>
    html`<i class="lane${lane} ${strandHue(thread)}${above ? " above" : ""}${below ? " below" : ""}${thread === own && " own"}${lit(thread)}"></i>`)}</span>`;
  const braidRow = (message, strands) => html`<li class="braid-row ${strandHue(message.number)}${lit(message.number)}" id="m${message.row}">
    ${drawn(strands, message.number)}<div class="content said">${answerTag(message)}${speaker(message)} ${body(message)}</div>${time(message.time)}
    <a class="number" id="n${message.row}" data-item href="${pick(message.number)}" title="Pick out thread ${message.number}">${message.number}</a></li>`;
  const inOrder = (message, at) => {
    const strands = message.strands.map(strandOf);
    const passing = strands.filter((strand) => strand.above).map((strand) => ({ ...strand, below: true }));
    const isNewDay = day(message.time) !== (at ? day(shown[at - 1].time) : "");
    return [isNewDay && html`<li class="day">${drawn(passing)}${day(message.time)}</li>`, braidRow(message, strands)];
  };
  const grouped = (thread) => [
    html`<li class="heading${lit(thread.number)}"><a class="title" dir="auto" href="${threadAddress(thread)}">${thread.title}</a>${badge(thread)}</li>`,
    shown.filter((message) => message.number === thread.number).map((message, at, own) =>
      braidRow(message, [{ thread: thread.number, lane: 0, above: message !== thread.messages[0], below: at < own.length - 1 }])),
  ];
  const lanes = place.grouped ? 1 : 1 + Math.max(...shown.flatMap((message) => message.strands.map((packed) => strandOf(packed).lane)));
  const choice = (thread) => html`<a class="choice ${strandHue(thread.number)}" id="strand-${thread.number}" href="${pick(thread.number)}">
    <span class="number">${thread.number}</span><span><bdi>${thread.title}</bdi><small>${badge(thread)} · ${counted(thread.messages.length, "message")}</small>
    ${thread.main?.role === "answer" && html`<small class="gist">${thread.main.label} ${said(thread.main)}</small>`}</span></a>`;
  const actions = picked && html`<a class="button small primary" data-key="o" href="${threadAddress(picked)}">Read the thread</a>
    <a class="button small plain" data-key="Escape" href="${here({ thread: null })}">Show all</a>`;
  const aside = picked
    ? html`<h2 class="label">What the bot answers to <code>!thread ${picked.number}</code></h2>
      <section class="answer-card card ${strandHue(picked.number)}">${about(picked)}<h2 dir="auto">${picked.title}</h2>
      ${summary(picked, braidAddress)}<div class="actions">${actions}</div></section>`
    : html`<h2 class="label">Threads in view</h2>${threads.map(choice)}`;
  const [first, last] = [room.messages[0].time, room.messages.at(-1).time];
  const date = (seconds) => iso(seconds).slice(0, 10);
  return html`<header class="top">
      <div><h1>${counted(room.messages.length, "message")}, ${counted(room.threads.size, "thread")}</h1>
      <p class="shares">${STATES.filter((state) => room.shares[state]).map((state) =>
        html`<a class="state ${state}" href="${address({ view: "threads", state })}">${figure(room.shares[state])} ${state}</a>`)}</p></div>
      <div class="tools">${segments("Order", [["As it happened", here({ grouped: null }), !place.grouped, "g"], ["Unbraided", here({ grouped: 1 }), !!place.grouped, "g"]])}
      ${pager && day(first) !== day(last) && html`<label class="date"><span>Go to</span><input type="date" id="date" aria-label="Go to a day" value="${date(shown[0].time)}"></label>`}</div>
      ${overview(shown)}
    </header>
    <div class="columns"><div>${shown[0].row > 0 && pager}<ol class="braid card lanes${lanes}${picked && " picked"}">${place.grouped ? threads.map(grouped) : shown.map(inOrder)}</ol>${pager}</div>
    <aside class="legend">${aside}</aside></div>
    ${picked && html`<div class="toast isolated" id="isolated"><p dir="auto">${picked.title}</p>${actions}</div>`}`;
}

function threadView() {
  const thread = room.threads.get(Number(place.thread));
  if (!thread) return html`<div class="empty"><h2>There is no such thread</h2></div>`;
  const wanted = thread.messages.findIndex((message) => String(message.row) === place.at);
  const [shown, pager] = paged(thread.messages, pageSize, wanted < 0 ? place.page - 1 : wanted / pageSize);
  const senders = new Map(sendersOf(thread).map((sender, at) => [sender, hue(thread.number + at)]));
  const entry = (message, at) => {
    const before = shown[at - 1] ?? message;
    const skipped = message.row - before.row - 1;
    const gap = [day(message.time) !== day(before.time) && day(message.time), skipped > 9 && `${figure(skipped)} messages of other threads`].filter(Boolean);
    return html`${gap.length > 0 && html`<li class="day">${gap.join(" · ")}</li>`}
      <li class="message${thread.confident && answerTag(message) && " answer"}" id="m${message.row}" data-item tabindex="-1">
      <span class="avatar ${senders.get(message.sender)}" aria-hidden="true">${(message.name.match(/[\p{L}\p{N}]/u)?.[0] ?? "?").toUpperCase()}</span>
      <div class="content"><div class="byline">${answerTag(message)}${speaker(message)}${time(message.time)}</div>${body(message)}</div></li>`;
  };
  return html`<header class="top ${hue(thread.number)}"><div><h1 dir="auto">${thread.title}</h1>${about(thread)}</div>
      <a class="button" data-key="Escape" href="${braidAddress(shown[0])}">In the braid</a></header>
    ${thread.messages.length > 1 && summary(thread, (message) => threadAddress(thread, message))}
    <ol class="messages card">${shown.map(entry)}</ol>${pager}`;
}

const ORDERS = new Map([
  ["longest", (a, b) => b.messages.length - a.messages.length],
  ["latest", (a, b) => b.messages.at(-1).row - a.messages.at(-1).row],
  ["oldest", (a, b) => a.messages[0].row - b.messages[0].row],
]);
const order = () => (ORDERS.has(place.order) ? place.order : place.view === "threads" ? "longest" : "latest");

const UNESCAPES = Object.fromEntries(Object.entries(ESCAPES).map((pair) => pair.reverse()));
const plain = (message) =>
  (message.plain ??= message.text.replace(/<\/?(?:pre|blockquote)>/g, " ").replace(/<[^>]*>/g, "").replace(/&[#\w]+;/g, (entity) => UNESCAPES[entity]).replace(/\s+/g, " "));
// It keeps the length of a text, so that a place in the folded text is the same place in the text.
const folded = (text) => text.replace(/[^\0-\x7f]/g, (sign) => (/^.[\u0300-\u036f]+$/.test(sign.normalize("NFD")) ? sign.normalize("NFD")[0] : sign)).toLowerCase();
const wordsOf = (thread) => (thread.words ??= folded(thread.messages.map((message) => `${message.name} ${plain(message)}`).join("\n")));

// Punctuation around a word is ignored, except where it makes a name, as in c++, c#, .net and --force.
// A word with punctuation inside is looked for as it is, and in parts if the log nowhere has it so.
function searchWords() {
  const threads = [...room.threads.values()];
  const typed = folded((place.q ?? "").normalize()).split(/\s+/).filter(Boolean);
  return typed.map((word) => word.replace(/^[`'"“”‘«(\[{<*¿¡]+|[`'"“”’»()\]}>*.,;:!?…。？！]+$/g, "") || word).flatMap((word) =>
    threads.some((thread) => wordsOf(thread).includes(word)) ? [word] : word.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [word]);
}

// The message of a thread that holds most of the words, from just before the first of them, with each one marked.
function bestMatch(thread, words) {
  const count = (message) => words.filter((word) => folded(plain(message)).includes(word)).length;
  const message = thread.messages.reduce((best, each) => (count(each) > count(best) ? each : best));
  if (!count(message)) return null;
  const pattern = new RegExp(`(${words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i");
  const first = folded(plain(message)).search(pattern);
  const start = first < 25 ? 0 : Math.min(plain(message).indexOf(" ", first - 25) + 1 || first, first);
  let end = start;
  const pieces = folded(plain(message)).slice(start, start + 300).split(pattern).map((each) => plain(message).slice(end, (end += each.length)));
  return { message, text: html`${start > 0 && "…"}${pieces.map((each, at) => (at % 2 ? html`<mark>${each}</mark>` : each))}` };
}

// A thread fits if each word is in one of its messages or is a speaker's name.
function found() {
  const words = searchWords();
  const state = place.view === "unanswered" ? place.view : place.state;
  const fits = (thread) => (!state || thread.state === state) && words.every((word) => wordsOf(thread).includes(word));
  const numbered = room.threads.get(Number(place.q?.match(/^\s*(?:thread\s*)?#?(\d+)\s*$/i)?.[1]));
  const fitting = [...room.threads.values()].filter((thread) => thread !== numbered && fits(thread)).sort(ORDERS.get(order()));
  const [shown, pager] = paged(numbered ? [numbered, ...fitting] : fitting, THREADS_A_PAGE);
  const row = (thread) => {
    const match = words.length ? bestMatch(thread, words) : null;
    const quote = match ?? thread.main ?? { message: thread.messages[0], text: thread.title };
    const [{ time: start }] = thread.messages;
    return html`<li class="row ${hue(thread.number)}"><span class="number">${thread.number}</span>
      <div class="what"><a class="title" data-item dir="auto" href="${threadAddress(thread, match?.message)}">${thread.title}</a><p class="line">${quote.label} ${said(quote)}</p></div>
      <div class="facts">${badge(thread)}<span class="size">${counted(thread.messages.length, "message")}</span>${time(start, day(start) || hour(start))}</div></li>`;
  };
  return shown.length ? html`<ol class="rows card">${shown.map(row)}</ol>${pager}` : html`<div class="empty"><h2>No thread fits</h2></div>`;
}

function listChoices() {
  const ofState = (state) => [capital(state || "all"), here({ state, page: null }), state === (place.state ?? "")];
  const ofOrder = (name) => [capital(name), here({ order: name, page: null }), name === order()];
  return html`${place.view === "threads" && segments("State", ["", ...STATES].map(ofState))}${segments("Order", [...ORDERS.keys()].map(ofOrder))}`;
}

function listView() {
  return html`<header class="top"><h1>${capital(place.view)}</h1><div class="tools">${listChoices()}</div></header>
    <div class="filters" role="search"><label class="search">${new Html(one("#search-icon").innerHTML)}
      <input type="search" id="search" value="${place.q}" maxlength="500" placeholder="Search for words, people or a thread's number" aria-label="Words"></label></div>
    <section id="results">${found()}</section>`;
}

const VIEWS = new Map([["braid", braidView], ["thread", threadView], ["threads", listView], ["unanswered", listView]]);

function draw() {
  clearTimeout(scrolling);
  const before = place;
  place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  place.room = within(place.room, rooms.length) || null;
  place.view = VIEWS.has(place.view) ? place.view : "braid";
  place.page ??= "1";
  const source = rooms[place.room ?? 0];
  room = source.room ??= roomOf(source);
  const stays = before && ["room", "view", "page"].every((key) => before[key] === place[key]) && place.view === "braid";
  const tops = new Map(stays ? all(".braid-row").map((row) => [row.id, row.getBoundingClientRect().top]) : []);
  const focused = stays && document.activeElement.id;
  one("main").className = `page-${place.view}`;
  one("main").innerHTML = html`${VIEWS.get(place.view)()}<p class="hint">A program made these threads, and picked their titles, states and quotes. Times are in UTC.</p>`;
  document.title = `${source.dataset.name} · Unbraid`;
  one("#room").textContent = source.dataset.name;
  one("#rooms").selectedIndex = place.room ?? 0;
  const counts = { threads: room.threads.size, unanswered: room.shares.unanswered };
  for (const link of all("[data-view]")) {
    const { view } = link.dataset;
    link.href = address({ view });
    link.ariaCurrent = view === (place.view === "thread" ? "threads" : place.view) ? "page" : null;
    one("small", link).textContent = view in counts ? figure(counts[view]) : "";
  }
  const target = document.getElementById(`m${place.at ?? place.from}`);
  if (history.state) scrollTo(0, history.state.top);
  else if (target) target.scrollIntoView({ block: place.at ? "center" : "start" });
  else if (!stays) scrollTo(0, 0);
  else if (before.grouped !== place.grouped) glide(tops);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  trimLegend();
}

// The first row in view keeps its place, and the others travel from where they were.
function glide(tops) {
  const [anchor, top] = [...tops].find(([, each]) => each > 80) ?? [];
  if (anchor && scrollY) scrollBy(0, document.getElementById(anchor).getBoundingClientRect().top - top);
  if (matchMedia("(prefers-reduced-motion)").matches) return;
  const ways = all(".braid-row").map((row) => [row, tops.get(row.id) - row.getBoundingClientRect().top]);
  for (const [row, way] of ways) row.animate({ translate: [`0 ${way}px`, "0 0"] }, { duration: 600, easing: "ease-in-out" });
}

addEventListener("hashchange", draw);

// The browser would restore the scroll position before the view is drawn, so each history entry keeps its own.
history.scrollRestoration = "manual";
const keepScroll = () => history.replaceState({ top: scrollY }, "");
let scrolling;
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(keepScroll, 400);
});

addEventListener("click", ({ target }) => {
  keepScroll();
  if (target.matches(".skip")) one("main").focus();
  const row = !target.closest("a") && getSelection().isCollapsed && target.closest(".braid-row");
  if (row) one("[data-item]", row).click();
});

addEventListener("input", ({ target }) => {
  if (target.id === "rooms") location.hash = address({ room: target.selectedIndex, view: place.view === "thread" ? null : place.view });
  if (target.id !== "search") return;
  place = { ...place, q: target.value, page: "1" };
  history.replaceState(null, "", here());
  one("#results").innerHTML = found();
  one(".tools").innerHTML = listChoices();
});

// A date that is being typed passes through other valid dates, so only a pause counts.
let typing;
addEventListener("change", ({ target }) => {
  clearTimeout(typing);
  if (target.id !== "date" || !target.value || target.value.startsWith("0")) return;
  const first = room.messages.find((message) => message.time * 1000 >= target.valueAsNumber) ?? room.messages.at(-1);
  typing = setTimeout(() => (location.hash = here({ page: pageOf(first), from: first.row, thread: null })), 600);
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || !isShortcut(event)) return;
  event.preventDefault();
  if (!one("#search")) {
    keepScroll();
    history.pushState(null, "", address({ view: "threads" }));
    draw();
  }
  one("#search").select();
});

addEventListener("DOMContentLoaded", () => {
  pageSize = Number(document.body.dataset.pageSize);
  hues = document.body.dataset.hues.split(" ");
  rooms.push(...all("script[data-name]"));
  if (!rooms.length) return void (one("main").innerHTML = html`<div class="empty"><h2>This log holds no messages</h2></div>`);
  one("#rooms").append(...rooms.map((source) => new Option(source.dataset.name)));
  one("#rooms").hidden = rooms.length === 1;
  one("#room").hidden = rooms.length > 1;
  draw();
});
