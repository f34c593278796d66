// Conveniences only: every page works without them.
"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];

function moveInList(step) {
  const links = all(".rows tbody th a");
  const current = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  links[Math.max(0, Math.min(links.length - 1, current + step))]?.focus();
}

const shortcuts = {
  j: () => moveInList(1),
  k: () => moveInList(-1),
  "/": () => document.querySelector("input[type=search]")?.focus(),
};

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select, textarea");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !shortcuts[event.key]) return;
  event.preventDefault();
  shortcuts[event.key]();
});

// An element of the diagram, or its badge, leads where its link in the table does.
const links = new Map(all("a[data-element]").map((link) => [`${link.dataset.shows} ${link.dataset.element}`, link]));
for (const shape of all(".canvas [data-id], .canvas [data-for]")) {
  const shows = shape.classList.contains("incidents") ? "incidents" : "tokens";
  const link = links.get(`${shows} ${shape.dataset.id ?? shape.dataset.for}`);
  if (!link) continue;
  shape.classList.add("linked");
  shape.addEventListener("click", () => link.click());
}

for (const button of all(".zoom")) {
  const canvas = button.closest(".card").querySelector(".canvas");
  button.hidden = canvas.querySelector("svg").width.baseVal.value <= canvas.clientWidth;
  button.addEventListener("click", () => {
    button.textContent = canvas.classList.toggle("zoomed") ? "Fit" : "Actual size";
    canvas.querySelector(".bpmn-badge")?.scrollIntoView({ block: "nearest", inline: "center" });
  });
}

// A double click sends a form once. The pause ends by itself, in case the visitor stops the request.
let sending = false;
document.addEventListener("submit", (event) => {
  if (sending) return event.preventDefault();
  sending = true;
  setTimeout(() => (sending = false), 2000);
});

document.querySelector("[aria-invalid=true]")?.focus();
