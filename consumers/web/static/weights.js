// Tokens with a bar for each one's weight.

import { bar, element, quiet } from "./dom.js";

/** `hueOf` gives the colour for a weight. */
export function weightList(tokens, hueOf) {
  const most = Math.max(...tokens.map(({ weight }) => Math.abs(weight)));
  const rows = tokens.map(({ token, weight }) =>
    element(
      "li",
      { "--hue": hueOf(weight) },
      element("code.cut", { title: token }, token),
      bar(Math.abs(weight) / most),
      quiet(weight.toFixed(2)),
    ));
  return element("ul.weights", {}, ...rows);
}
