// Classify what is typed or pasted, and mark the deciding words where they stand.

import { ask } from "./api.js";
import { byId, element, empty, fill, quiet } from "./dom.js";
import { finePercent, sentence, twoDecimals } from "./format.js";
import { chip, hue } from "./labels.js";
import { weightList } from "./weights.js";

const PAUSE_MS = 200;
const [MARKED, LISTED] = [40, 5];
// Of the strongest word's weight. Marking every word would single out none.
const FAINTEST = 0.15;
const STATUSES = { sure: "span.badge.good", unsure: "span.badge.warning", not_ready: "span.badge.warning" };

let latest = 0;

export function startExplaining() {
  let timer;
  byId("try-text").addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(explain, PAUSE_MS);
  });
  explain();
}

async function explain() {
  const [text, number] = [byId("try-text").value, ++latest];
  const shown = text.trim()
    ? await ask(`explain?top=${MARKED}`, { text }).then(explanation, ({ message }) => [empty(sentence(message))])
    : [empty("Its prediction appears here, with the deciding words highlighted.")];
  // Answers can overtake each other.
  if (number === latest) fill(byId("try-result"), ...shown);
}

function explanation({ label, against, status, probability, doubt, passages, tokens, traits, prior, score }) {
  const hueOf = (weight) => hue(weight > 0 ? label : against);
  const most = passages.reduce((most, { weight = 0 }) => Math.max(most, Math.abs(weight)), 0);
  const marked = passages.map(({ text, weight }) => {
    if (!weight || Math.abs(weight) < FAINTEST * most) return text;
    const title = `${Math.abs(weight).toFixed(2)} for ${weight > 0 ? label : against}`;
    const look = { title, "--hue": hueOf(weight), "--share": `${(100 * Math.abs(weight)) / most}%` };
    return element(weight > 0 ? "mark" : "mark.against", look, text);
  });
  return [
    element(
      "p.row",
      {},
      element("strong.verdict", {}, chip(label)),
      element("span.verdict", {}, finePercent(probability)),
      element(STATUSES[status], {}, status.replace("_", " ")),
      quiet("against ", chip(against)),
    ),
    ...(doubt ? [element("p.doubt", {}, `Unsure whatever the probability: ${doubt}.`)] : []),
    element("p.message", { tabindex: 0 }, ...marked),
    weightList(parts(tokens.slice(0, LISTED), traits, prior, score), hueOf),
    element("p.total", {}, quiet("In all: the natural log of the odds"), quiet(twoDecimals(score))),
  ];
}

/** They add up to the score. */
function parts(tokens, traits, prior, score) {
  const others = [...tokens, ...traits].reduce((left, { weight }) => left - weight, score - prior);
  const rest = [...traits, { token: "all other tokens", weight: others }, { token: "prior", weight: prior }];
  return [...tokens, ...rest.map((part) => ({ ...part, inWords: true }))];
}
