// Conveniences only: every page works without this script.
const root = document.documentElement;
if (localStorage.metaxTheme) root.dataset.theme = localStorage.metaxTheme;

function switchTheme() {
  const dark = getComputedStyle(root).colorScheme === "dark";
  localStorage.metaxTheme = root.dataset.theme = dark ? "light" : "dark";
}

// Runs are verified as their badges come into view, one at a time, so an idle viewer costs a benchmark nothing.
function verifyInView() {
  let queue = Promise.resolve();
  const check = async (badge) => {
    if (!badge.isConnected) return;
    const reply = await fetch(badge.dataset.check);
    if (!reply.ok) return;
    const verdict = await reply.text();
    for (const same of document.querySelectorAll("[data-check]")) {
      if (same.dataset.check === badge.dataset.check) same.outerHTML = verdict;
    }
  };
  const watcher = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      queue = queue.then(() => check(target)).catch(() => {});
    }
  });
  document.querySelectorAll("[data-check]").forEach((badge) => watcher.observe(badge));
}

function countChosen() {
  const button = document.getElementById("compare");
  if (!button) return;
  const count = document.querySelectorAll("#chosen :checked").length;
  button.disabled = count < 2;
  button.lastElementChild.textContent = count || "";
}

addEventListener("DOMContentLoaded", verifyInView);
addEventListener("pageshow", countChosen);
addEventListener("change", countChosen);
addEventListener("click", ({ target }) => {
  if (target.closest("#theme")) switchTheme();
  if (!target.closest(".menu")) document.querySelector(".menu[open]")?.removeAttribute("open");
  if (!target.closest("a, button") && getSelection().isCollapsed) target.closest(".lines tr")?.querySelector("button")?.click();
});
