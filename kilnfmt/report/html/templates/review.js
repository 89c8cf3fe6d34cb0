"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const [filter, matches, theme] = ["filter", "matches", "theme"].map((id) => document.getElementById(id));
const cards = all("article").map((card) => ({
  card,
  text: card.textContent.toLowerCase().normalize("NFKD"),
  has: card.dataset.has.split(" "),
}));

function applyFilter() {
  const words = filter.value.toLowerCase().normalize("NFKD").split(/\s+/);
  const needs = all("[data-needs][aria-pressed=true]").map((button) => button.dataset.needs);
  for (const { card, text, has } of cards) {
    card.hidden = !(words.every((word) => text.includes(word)) && needs.every((need) => has.includes(need)));
  }
  for (const row of all("tr[data-item]")) row.hidden = cards[row.dataset.item].card.hidden;
  for (const box of all(".box[data-item]")) box.classList.toggle("faded", cards[box.dataset.item].card.hidden);
  const shown = cards.filter(({ card }) => !card.hidden).length;
  matches.value = shown < cards.length ? `${shown} of ${cards.length}` : "";
}

filter.addEventListener("input", applyFilter);
for (const button of all("[data-needs]")) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
    applyFilter();
  });
}

theme.addEventListener("click", () => {
  const root = document.documentElement;
  const now = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = now === "dark" ? "light" : "dark";
});

for (const box of all(".box")) {
  const arrows = all(`.arrow[data-ends~="${box.dataset.box}"]`);
  box.addEventListener("mouseenter", () => arrows.forEach((arrow) => arrow.classList.add("lit")));
  box.addEventListener("mouseleave", () => arrows.forEach((arrow) => arrow.classList.remove("lit")));
}

// Without this script the page still shows everything; only the controls would do nothing.
document.querySelector("nav").hidden = false;
applyFilter();
