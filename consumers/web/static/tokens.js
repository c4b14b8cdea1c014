// The most telling tokens of each class.

import { ask } from "./api.js";
import { byId, element, empty, fill } from "./dom.js";
import { chip, hue } from "./labels.js";
import { weightList } from "./weights.js";

const SHOWN = 8;

export async function refreshTokens() {
  const classes = (await ask("tokens")).filter(({ tokens }) => tokens.length);
  if (!classes.length) return fill(byId("tokens"), empty("A token shows here once five labelled messages have it."));
  const columns = classes.map(({ label, tokens }) =>
    element("div", {}, element("h3", {}, chip(label)), weightList(tokens.slice(0, SHOWN), () => hue(label))));
  fill(byId("tokens"), ...columns);
}
