// A label keeps its place, and so its colour and its key, for as long as the page is open.

import { element } from "./dom.js";

const COLOURS = 8;
const places = new Map();

export function placeOf(label) {
  if (!places.has(String(label))) places.set(String(label), places.size);
  return places.get(String(label));
}

export const hue = (label) => `var(--class-${placeOf(label) % COLOURS})`;
export const swatch = (name, colour) => element("bdi.label", { "--hue": colour, title: name }, name);
export const chip = (label) => swatch(String(label), hue(label));
