// Light or dark: as the system has it, until the button is pressed.

import { byId } from "./dom.js";

const STORED = "stream-nb-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const current = () => localStorage.getItem(STORED) ?? (system.matches ? "dark" : "light");

function apply() {
  document.documentElement.dataset.theme = current();
  byId("theme").textContent = current() === "dark" ? "Light theme" : "Dark theme";
}

export function startTheme() {
  byId("theme").addEventListener("click", () => {
    localStorage.setItem(STORED, current() === "dark" ? "light" : "dark");
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
