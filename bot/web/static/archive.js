// Keeps the public lists and threads up to date. Every page also works without this.
"use strict";

// A widget stays open beside its room. Other readers ask seldom, since all strangers share a limit.
const REFRESH_MS = self === top ? 60000 : 4000;

async function refresh() {
  try {
    if (!document.hidden && !new URLSearchParams(location.search).get("q")) {
      const { response, page } = await load(addressToRefresh());
      if (response.status === 404) return location.reload();
      if (response.ok) keepingPlace(() => morph(document.querySelector("main"), page.querySelector("main")));
    }
  } catch (error) {
    console.warn(error);
  }
  setTimeout(refresh, REFRESH_MS);
}

addEventListener("DOMContentLoaded", () => {
  if (document.querySelector(".page-threads, .page-thread, .page-braid")) setTimeout(refresh, REFRESH_MS);
});
