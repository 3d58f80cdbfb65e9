// Keeps the overview fresh without a reload, which would empty the search box and lose the scroll.
const PAUSE_MS = 5000;

async function refresh() {
  const main = document.querySelector("main");
  const isInUse = () => main.querySelector(":focus-visible") || !getSelection().isCollapsed;
  if (document.hidden || isInUse()) return;
  const response = await fetch(location.origin + location.pathname + location.search, {
    signal: AbortSignal.timeout(3 * PAUSE_MS),
  });
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!isInUse()) main.replaceWith(page.querySelector("main"));
}

(async () => {
  for (;;) {
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    await refresh().catch(() => (document.querySelector("#stale").hidden = false));
  }
})();
