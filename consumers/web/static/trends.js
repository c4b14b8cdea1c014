// From the worker's samples, which are running totals, to the four charts.

import { Chart } from "./chart.js";
import { bytes, compact, counted, finePercent, percent, whole } from "./format.js";
import { hue, placeOf } from "./labels.js";

// Batches are committed whole, so a single second can be empty or double.
const SMOOTHED_SAMPLES = 3;
const CLASSES_SHOWN = 5;
const [FIRST, SECOND, GREY] = ["var(--accent)", "var(--class-2)", "var(--quiet)"];

const charts = Object.fromEntries(["throughput", "lag", "mix", "accuracy"].map((id) => [id, new Chart(id)]));
const sum = (numbers) => [...numbers].reduce((total, number) => total + number, 0);

export function showTrends(samples, overview) {
  if (samples.length < 2) return;
  const steps = samples.slice(1).map((sample, at) => step(samples[Math.max(0, at + 1 - SMOOTHED_SAMPLES)], sample));
  const times = steps.map(({ time }) => time);
  const series = (name, colour, field) => ({ name, hue: colour, values: steps.map((each) => each[field]) });

  const rates = [series("scored", FIRST, "scored"), series("unsure", GREY, "unsure"), series("labels", SECOND, "labels")];
  charts.throughput.show(whole(steps.at(-1).scored), "messages a second", {
    times,
    series: rates,
    format: (rate) => compact(rate < 10 ? rate.toFixed(1) : Math.round(rate)),
  });
  showLag(times, [series("input", FIRST, "input_lag"), series("labels", SECOND, "label_lag")], overview.lag_unit);
  showMix(times, steps);
  showAccuracy(times, series("labelled", SECOND, "accuracy"), overview.recent);
}

function step(before, after) {
  const seconds = after.time - before.time;
  const earlier = new Map(Object.entries(before.predictions));
  const byLabel = new Map(Object.entries(after.predictions).map(([name, n]) => [name, n - (earlier.get(name) ?? 0)]));
  const [unsure, labels] = ["unsure", "labels"].map((field) => (after[field] - before[field]) / seconds);
  return { ...after, byLabel, unsure, labels, scored: sum(byLabel.values()) / seconds };
}

function showLag(times, streams, unit) {
  const series = streams.filter(({ values }) => values.at(-1) !== null);
  if (!series.length) return charts.lag.showNothing("No stream has reported its lag.");
  const behind = sum(series.map(({ values }) => values.at(-1)));
  const [format, words] = unit === "bytes" ? [bytes, "behind"] : [compact, "records behind"];
  charts.lag.show(format(behind), behind ? words : "caught up", { times, series, format });
}

function showMix(times, steps) {
  const totals = new Map();
  for (const { byLabel } of steps) {
    for (const [name, count] of byLabel) if (count) totals.set(name, (totals.get(name) ?? 0) + count);
  }
  if (!totals.size) return charts.mix.showNothing("Nothing was scored in the last minutes.");
  const ranked = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  const band = (name, colour, names) => ({
    name,
    hue: colour,
    values: steps.map(({ byLabel, scored }) =>
      scored ? sum(names.map((each) => byLabel.get(each) ?? 0)) / sum(byLabel.values()) : null),
  });
  // A prediction has the empty label while the model is not ready.
  const classes = ranked.filter(Boolean);
  const shown = classes.slice(0, CLASSES_SHOWN).sort((a, b) => placeOf(a) - placeOf(b));
  const series = shown.map((name) => band(name, hue(name), [name]));
  if (classes.length > CLASSES_SHOWN) series.push(band("others", GREY, classes.slice(CLASSES_SHOWN)));
  if (totals.has("")) series.push(band("not ready", "var(--edge)", [""]));
  const share = totals.get(ranked[0]) / sum(totals.values());
  const view = { times, series, format: percent, high: 1, stacked: true };
  charts.mix.show(percent(share), ranked[0] ? `${ranked[0]} overall` : "not ready", view);
}

function showAccuracy(times, series, { accuracy, messages }) {
  if (accuracy === null) return charts.accuracy.showNothing("Measured on new labels, once the model is ready.");
  const low = Math.min(0.9, Math.floor(10 * Math.min(...series.values.map((value) => value ?? 1))) / 10);
  const view = { times, series: [series], format: percent, low, high: 1 };
  charts.accuracy.show(finePercent(accuracy), `of ${counted(messages, "label")}`, view);
}
