// Conveniences only: every page works without this script.
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
if (localStorage.metaxTheme) root.dataset.theme = localStorage.metaxTheme;

function switchTheme() {
  const dark = getComputedStyle(root).colorScheme === "dark";
  localStorage.metaxTheme = root.dataset.theme = dark ? "light" : "dark";
}

// Runs are verified as their badges come into view, one at a time, so only what is looked at costs anything.
let checks = Promise.resolve();
async function check(badge) {
  if (!badge.isConnected) return;
  const reply = await fetch(badge.dataset.check);
  if (!reply.ok) return;
  const verdict = await reply.text();
  for (const same of all("[data-check]")) {
    if (same.dataset.check === badge.dataset.check) same.outerHTML = verdict;
  }
}
const inView = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    inView.unobserve(target);
    checks = checks.then(() => check(target)).catch(() => {});
  }
});

// Ticks belong to the tab, so they outlast a search, a filter and a turn of the page.
const ticks = () => JSON.parse(sessionStorage.metaxTicks ?? "[]");
function showTicks(names = ticks()) {
  const form = document.getElementById("chosen"), button = document.getElementById("compare");
  if (!button) return;
  sessionStorage.metaxTicks = JSON.stringify(names);
  const boxes = all("#chosen [type=checkbox]");
  for (const box of boxes) box.checked = names.includes(box.value);
  all("#chosen [type=hidden][name=runs]").forEach((input) => input.remove());
  for (const value of names.filter((name) => !boxes.some((box) => box.value === name && !box.disabled))) {
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "runs", value }));
  }
  button.disabled = names.length < 2;
  button.lastElementChild.textContent = names.length || "";
  document.getElementById("untick").hidden = !names.length;
}

function enliven() {
  all("[data-check]").forEach((badge) => inView.observe(badge));
  showTicks();
}

// A page that may change fetches itself again, and replaces those of its parts that the reader is not using.
const shown = new Map();
const inUse = (part) =>
  part.querySelector(":popover-open, .menu[open], [type=search]:focus, :active") ||
  (!getSelection().isCollapsed && getSelection().containsNode(part, true));

function replace(part, fresh) {
  const scrolled = all(".scroll", part).map((each) => each.scrollLeft);
  const focused = all("a, button, input", part).indexOf(document.activeElement);
  shown.set(part.id, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  all(".scroll", part).forEach((each, place) => (each.scrollLeft = scrolled[place] ?? 0));
  all("a, button, input", part)[focused]?.focus({ preventScroll: true });
  enliven();
}

async function refresh() {
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  if (!page.querySelector("[data-live]")) return location.reload(); // the run is gone
  const changed = all("[data-live]").filter((part) => page.getElementById(part.id).innerHTML !== shown.get(part.id));
  const held = changed.filter(inUse);
  for (const part of changed) if (!held.includes(part)) replace(part, page.getElementById(part.id));
  document.title = page.title;
  if (!held.length) document.body.dataset.refresh = page.body.dataset.refresh;
}

// A hidden tab asks nothing, and a slow page is asked for seldom.
async function keepFresh() {
  for (let took = 0; +document.body.dataset.refresh; ) {
    await new Promise((wake) => setTimeout(wake, Math.max(1000 * document.body.dataset.refresh, 4 * took)));
    if (document.hidden) continue;
    const began = performance.now();
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
    took = performance.now() - began;
  }
}

addEventListener("DOMContentLoaded", () => {
  for (const part of all("[data-live]")) shown.set(part.id, part.innerHTML);
  enliven();
  keepFresh();
});
addEventListener("pageshow", () => showTicks());
addEventListener("change", ({ target }) => {
  if (target.name === "runs") showTicks([...ticks().filter((name) => name !== target.value), ...(target.checked ? [target.value] : [])]);
});
addEventListener("click", ({ target }) => {
  if (target.closest("#theme")) switchTheme();
  if (target.closest("#untick")) showTicks([]);
  if (!target.closest(".menu")) document.querySelector(".menu[open]")?.removeAttribute("open");
  if (!target.closest("a, button") && getSelection().isCollapsed) target.closest(".lines tr")?.querySelector("button")?.click();
});
