// The model's size, its snapshots and the latest dead letters.

import { bar, byId, element, empty, fill, quiet } from "./dom.js";
import { ago, baseName, bytes, counted, finePercent, whole } from "./format.js";
import { chip } from "./labels.js";

const CLASSES_SHOWN = 8;

export function showUpkeep(overview) {
  fill(byId("model"), ...(overview.model ? modelFacts(overview.model) : [empty("There is no model yet.")]));
  fill(byId("snapshots"), snapshots(overview));
  fill(byId("dead-letters"), deadLetters(overview));
  byId("dead-count").textContent = overview.dead_letters ? `${whole(overview.dead_letters)} since the start` : "";
}

function modelFacts(model) {
  const largest = model.classes.toSorted((a, b) => b.messages - a.messages).slice(0, CLASSES_SHOWN);
  const more = model.classes.length - largest.length;
  const wrong = model.wrong_label_share;
  const facts = [
    ["Version", `${model.version} (${model.kind})`],
    ...largest.map(({ label, messages }) => [chip(label), counted(messages, "example")]),
    ...(more ? [["Smaller classes", whole(more)]] : []),
    ...(wrong === null ? [] : [["Wrong or ambiguous labels", `about ${finePercent(wrong)}`]]),
    ["Vocabulary", counted(model.tokens, "token")],
    ["Evicted", counted(model.evicted_tokens, "token")],
    ["Memory", `${bytes(model.memory)} of ${bytes(model.max_memory)}`],
  ];
  const terms = facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return [element("dl", {}, ...terms), bar(Math.min(1, model.memory / model.max_memory))];
}

function snapshots({ snapshots, time }) {
  if (!snapshots.length) return empty("None yet. One is written after the model has learned something.");
  const rows = snapshots.map(({ generation, consumed, written, name }) =>
    element(
      "li",
      { title: name },
      element("span.cut", {}, `Generation ${generation}, ${counted(consumed, "label")} read`),
      quiet(ago(time - Date.parse(written) / 1000)),
    ));
  return element("ol.list", {}, ...rows);
}

function deadLetters({ recent_dead_letters: letters, time }) {
  if (!letters.length) return empty("None. Every record could be read.");
  const rows = letters.map((letter) =>
    element(
      "li",
      {},
      element("span", {}, element("span.badge.bad", {}, letter.cause.replace("_", " "))),
      quiet(ago(time - letter.time)),
      element("p", {}, letter.reason),
      element("p.quiet", { title: letter.source }, letter.source.startsWith("/") ? baseName(letter.source) : letter.source),
    ));
  return element("ol.list", {}, ...rows);
}
