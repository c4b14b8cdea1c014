// A card with a headline, a drawing over time and a legend, which reads out the moment under the pointer.

import { byId, element, empty, fill, quiet } from "./dom.js";
import { ago } from "./format.js";
import { swatch } from "./labels.js";

const LEAST_SECONDS = 30;

export class Chart {
  #headline = element("p.headline", {}, element("strong", {}, "–"));
  #plot = element("div.plot", {}, empty("Loading…"));
  #legend = element("ul.legend");
  #pointer = null;
  #view;

  constructor(id) {
    byId(id).append(this.#headline, this.#plot, this.#legend);
    this.#plot.addEventListener("pointermove", (event) => this.#point(event.clientX));
    this.#plot.addEventListener("pointerleave", () => this.#point(null));
  }

  /** `series` are { name, hue, values }, with a value or null for each of `times`. */
  show(headline, unit, view) {
    fill(this.#headline, element("strong.cut", {}, headline), element("span.quiet.cut", {}, unit));
    this.#view = view;
    this.#draw();
  }

  showNothing(reason) {
    this.#view = null;
    fill(this.#headline, element("strong", {}, "–"), quiet("no data"));
    fill(this.#plot, empty(reason));
    fill(this.#legend);
  }

  #point(x) {
    if (!this.#view) return;
    const box = this.#plot.querySelector("svg").getBoundingClientRect();
    this.#pointer = x === null ? null : (100 * (x - box.left)) / box.width;
    this.#draw();
  }

  #draw() {
    const { times, series, format, stacked, low = 0, high = roundUp(series) } = this.#view;
    const now = times.at(-1);
    const span = Math.max(now - times[0], LEAST_SECONDS);
    const xs = times.map((time) => 100 - (100 * (now - time)) / span);
    const points = (values) =>
      values.flatMap((value, at) => (value === null ? [] : [[xs[at], (100 * (high - value)) / (high - low)]]));
    const pointed = this.#pointer === null ? -1 : xs.findIndex((x) => x >= this.#pointer);
    const drawing = element(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
      element("path.rules", { d: "M0 0H100M0 50H100M0 100H100" }),
      ...(stacked ? bands(series, points) : lines(series, points)),
      element("path.cursor", { d: pointed < 0 ? "" : `M${xs[pointed]} 0V100` }),
    );
    const texts = (name, ...words) => element(name, {}, ...words.map((word) => element("span", {}, word)));
    const moment = pointed < 0 ? [ago(span), "now"] : ["", ago(now - times[pointed])];
    fill(this.#plot, texts("div.scale", format(high), format(low)), drawing, texts("div.times", ...moment));
    const entries = series.map(({ name, hue, values }) => {
      const value = values.at(pointed);
      return element("li", {}, swatch(name, hue), element("b", {}, value === null ? "–" : format(value)));
    });
    fill(this.#legend, ...entries);
  }
}

function roundUp(series) {
  const most = Math.max(1, ...series.flatMap(({ values }) => values));
  const step = 10 ** Math.floor(Math.log10(most));
  return step * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((times) => step * times >= most);
}

const through = (points) => (points.length ? `M${points.map((xy) => xy.map((n) => n.toFixed(1))).join("L")}` : "");

function lines(series, points) {
  return series.toReversed().flatMap(({ hue, values }) => {
    const line = points(values);
    if (!line.length) return [];
    return [
      element("path.area", { "--hue": hue, d: `${through(line)}V100H${line[0][0]}Z` }),
      element("path.line", { "--hue": hue, d: `${through(line)}h0` }),
    ];
  });
}

function bands(series, points) {
  let top = series[0].values.map((value) => (value === null ? null : 0));
  return series.map(({ hue, values }) => {
    const bottom = top;
    top = bottom.map((value, at) => (value === null ? null : value + values[at]));
    return element("path.band", { "--hue": hue, d: through([...points(top), ...points(bottom).reverse()]) });
  });
}
