// The confusion matrix of the latest labelled messages.

import { byId, element, empty, fill } from "./dom.js";
import { whole } from "./format.js";
import { chip } from "./labels.js";

const ROOMY_CLASSES = 3;

export function showConfusion({ labels, confusion }) {
  if (!labels.length) return fill(byId("confusion"), empty("It fills as new labels arrive for a ready model."));
  const rows = confusion.map((counts, row) => {
    const total = Math.max(1, counts.reduce((a, b) => a + b));
    const cells = counts.map((count, column) =>
      element(row === column ? "td.good" : "td.bad", { "--share": `${100 * Math.sqrt(count / total)}%` }, whole(count)));
    return element("tr", {}, element("th", { scope: "row" }, chip(labels[row])), ...cells);
  });
  const head = element(
    "thead",
    {},
    element("tr", {}, element("th"), element("th.quiet", { colspan: labels.length }, "predicted")),
    element(
      "tr",
      {},
      element("th.quiet", { scope: "row" }, "labelled"),
      ...labels.map((label) => element("th", { scope: "col" }, chip(label))),
    ),
  );
  const table = labels.length > ROOMY_CLASSES ? "table.dense" : "table";
  fill(byId("confusion"), element(table, {}, head, element("tbody", {}, ...rows)));
}
