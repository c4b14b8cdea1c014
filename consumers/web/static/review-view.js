// How the review queue looks. review.js decides what it shows.

import { byId, element, empty, fill, quiet } from "./dom.js";
import { baseName, finePercent, whole } from "./format.js";
import { chip, hue } from "./labels.js";

const BUTTONS = 9;
const NEXT_SHOWN = 3;

const guess = ({ label, probability }) =>
  label === null ? ["no prediction yet"] : [chip(label), ` ${finePercent(probability)}`];

function origin({ id, source }) {
  if (id !== null) return `id ${id}`;
  if (source === null) return "from the API";
  return source.file ? `${baseName(source.file)}@${source.offset}` : `${source.topic}/${source.partition}@${source.offset}`;
}

/** `messages` start with the one to label. */
export function showQueue([current, ...next], waiting) {
  byId("review-count").textContent = waiting ? `${whole(waiting)} waiting, least certain first` : "";
  fill(byId("review-message"), ...(current ? message(current) : [empty("Nothing to review. Messages from the input or /v1/classify appear here.")]));
  const shown = byId("review-message").firstElementChild;
  if (shown.scrollHeight > shown.clientHeight) byId("review").classList.add("long");
  const rows = next.slice(0, NEXT_SHOWN).map((each) =>
    element("li", {}, element("bdi.cut", {}, each.excerpt), quiet(...guess(each))));
  fill(byId("review-next"), ...(rows.length ? [element("h3", {}, "Also waiting"), element("ol.list", {}, ...rows)] : []));
}

function message(current) {
  const doubt = current.label === null ? "unlabelled" : current.unusual ? "unusual" : "least certain";
  const why = current.random ? "random check" : doubt;
  return [
    element("p.message", { tabindex: 0 }, current.excerpt),
    element(
      "p.row",
      {},
      element(current.random ? "span.badge" : "span.badge.warning", {}, why),
      quiet(...guess(current)),
      element("bdi.quiet.cut", {}, origin(current)),
    ),
  ];
}

export function showLabels(labels) {
  const buttons = labels.slice(0, BUTTONS).map((label, at) =>
    element(
      "button",
      { type: "button", value: label, "--hue": hue(label), "aria-keyshortcuts": at + 1 },
      chip(label),
      element("kbd", { "aria-hidden": true }, at + 1),
    ));
  fill(byId("review-labels"), ...buttons);
  fill(byId("known-labels"), ...labels.map((value) => element("option", { value })));
  byId("review-name").placeholder = labels.length ? "Another label" : "Type a label";
}

export function showResult(text, failed = false) {
  byId("review-result").textContent = text;
  byId("review-result").classList.toggle("error", failed);
}
