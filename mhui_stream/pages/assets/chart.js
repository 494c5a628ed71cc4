// Charts over windows. They are laid out in percentages, so they fit any screen or paper with no redrawing.

// Round numbers that cover low..high.
function roundTicks(low, high) {
  const rough = (high - low || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(1, Math.ceil(high / step) - first);
  return Array.from({ length: count + 1 }, (_, index) => (first + index) * step);
}

// A null breaks the line. Round caps turn a lone point into a dot.
function pathThrough(values, x, y) {
  const step = (value, index) => {
    const point = `${x(index).toFixed(2)} ${y(value).toFixed(2)}`;
    return values[index - 1] == null ? `M${point}h0.001` : `L${point}`;
  };
  return values.map((value, index) => (value == null ? "" : step(value, index))).join("");
}

const lonePoints = (values) => values.map((value, index) => ((values[index - 1] ?? values[index + 1]) == null ? value : null));

const drawing = (...paths) => h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, paths);

// Each line is {key, name, tone, values}, with a value or null for each of `ends`.
function chart(view, { id, title, ends, lines, format = amount, tickFormat = compact }) {
  const known = lines.flatMap(({ values }) => values).filter((value) => value != null);
  const ticks = roundTicks(Math.min(0, ...known), Math.max(0, ...known));
  const x = (index) => (ends.length > 1 ? (100 * (ends[index] - ends[0])) / (ends.at(-1) - ends[0]) : 50);
  const y = (value) => 100 - (100 * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const nearest = (at) => ends.reduce((best, _, index) => (Math.abs(x(index) - at) < Math.abs(x(best) - at) ? index : best), 0);
  const pointedAt = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    return ends[nearest((100 * (event.clientX - box.left)) / box.width)];
  };
  const chosen = ends.indexOf(view.window.end);
  const tip = looks.tip?.id === id ? ends.indexOf(looks.tip.end) : -1;
  const lit = lines.some(({ key }) => key === looks.lit) && looks.lit;
  const labelled = [0, 25, 50, 75, 100].map(nearest).filter((index, quarter) => ends.length === 1 ? !quarter : Math.abs(x(index) - 25 * quarter) < 6);
  const plot = h("div.plot", {
    role: "slider",
    tabindex: 0,
    "aria-label": title,
    "aria-valuemax": ends.length - 1,
    "aria-valuenow": Math.max(0, chosen),
    "aria-valuetext": view.names.end(view.window.end),
    onpointermove: (event) => pointedAt(event) !== ends[tip] && look({ tip: { id, end: pointedAt(event) } }),
    onpointerleave: () => look({ tip: null }),
    onclick: (event) => view.choose(pointedAt(event)),
    onkeydown: (event) => {
      const now = view.window.end;
      const end = { ArrowLeft: ends.findLast((each) => each < now), ArrowRight: ends.find((each) => each > now), Home: ends[0], End: ends.at(-1) }[event.key];
      if (end == null) return;
      event.preventDefault();
      view.choose(end);
    },
  },
    ticks.map((tick) => h("div.grid", { style: `top: ${y(tick)}%` }, h("span", tickFormat(tick)))),
    labelled.map((index) => h("span.tick", { style: `left: ${x(index)}%; translate: -${x(index)}%`, class: Math.round(x(index) / 25) % 2 && "minor" }, view.names.tick(ends[index]))),
    chosen >= 0 && h("i.chosen", { style: `left: ${x(chosen)}%` }),
    drawing(lines.toReversed().map(({ key, tone, values }) => {
      const classes = `${tone} ${lit ? (key === lit ? "lit" : "dimmed") : ""}`;
      return [
        h("path.line", { key, class: classes, d: pathThrough(values, x, y) }),
        h("path.points", { key, class: classes, d: pathThrough(lonePoints(values), x, y) }),
      ];
    })),
    lines.map(({ tone, values }) => values[chosen] != null && h("i.dot", { class: tone, style: `left: ${x(chosen)}%; top: ${y(values[chosen])}%` })),
    tip >= 0 && [
      h("i.cursor", { style: `left: ${x(tip)}%` }),
      h("div.tip", { style: x(tip) > 50 ? `right: ${102 - x(tip)}%` : `left: ${x(tip) + 2}%` },
        h("b", capital(view.names.end(ends[tip]))),
        lines.map(({ name, tone, values }) => h("p", swatch(tone), h("span", name), h("b", values[tip] == null ? "not listed" : format(values[tip]))))),
    ]);
  return h("div.chart", plot);
}

function sparkline(values) {
  const most = Math.max(...values);
  const x = (index) => 100 - (100 * (values.length - 1 - index)) / Math.max(1, values.length - 1);
  return h("span.spark", drawing(h("path.line.c0", { d: pathThrough(values, x, (value) => 100 - (100 * value) / (most || 1)) })));
}

const swatch = (tone) => h("i.swatch", { class: tone });
