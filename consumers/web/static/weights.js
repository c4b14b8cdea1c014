// Tokens with a bar for each one's weight.

import { bar, element, quiet } from "./dom.js";
import { twoDecimals } from "./format.js";

/** `hueOf` gives the colour for a weight. A row that is `inWords` describes something, and is no token. */
export function weightList(tokens, hueOf) {
  const most = Math.max(...tokens.map(({ weight }) => Math.abs(weight))) || 1;
  const rows = tokens.map(({ token, weight, inWords }) =>
    element(
      "li",
      { "--hue": hueOf(weight) },
      inWords ? quiet(token) : element("code.cut", { title: token }, token),
      bar(Math.abs(weight) / most),
      quiet(twoDecimals(weight)),
    ));
  return element("ul.weights", {}, ...rows);
}
