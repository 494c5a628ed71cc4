// Charts over a series of windows, drawn as SVG at the size they are shown.

const MARGIN = { left: 52, right: 12, top: 12, bottom: 26 };
const DAY = 86400000;

// Round numbers that cover low..high.
function roundTicks(low, high) {
  const rough = (high - low || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(1, Math.ceil(high / step) - first);
  return Array.from({ length: count + 1 }, (_, index) => (first + index) * step);
}

// A window is labelled by its last day, its closing time, or its last transaction.
function endLabeller(windows, timezone) {
  if (!timezone) return whole;
  const span = windows.at(-1).end - windows[0].end;
  const clock = { hour: "2-digit", minute: "2-digit" };
  const date = { day: "numeric", month: "short" };
  if (!windows.some((each) => each.name.includes(":"))) {
    return (end) => moment(end - 1, timezone, span > 300 * DAY ? { ...date, year: "2-digit" } : date);
  }
  return (end) => moment(end, timezone, span > DAY / 2 ? { ...date, ...clock } : span > 6e5 ? clock : { timeStyle: "medium" });
}

// A null breaks the line. Round caps turn a lone point into a dot.
function pathThrough(values, x, y) {
  return values
    .map((value, index) => {
      if (value == null) return "";
      const point = `${x(index).toFixed(1)} ${y(value).toFixed(1)}`;
      return values[index - 1] == null ? `M${point}h0.01` : `L${point}`;
    })
    .join("");
}

// lines and bars are lists of {values, tone, bundle}; ticks run from the bottom of the chart to its top.
function chart({ title, windows, timezone, ticks, format, height, lines = [], bars = [], chosen, choose, describe }) {
  const box = html("div", { class: "chart", style: { height: `${height}px` } });
  const draw = (width) => {
    const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
    const [first, last] = [windows[0].end, windows.at(-1).end];
    const gaps = windows.slice(1).map((each, index) => each.end - windows[index].end);
    const thick = Math.max(1, Math.min(14, (0.7 * (right - left) * Math.min(...gaps)) / (last - first || 1)));
    const x = (index) => left + 8 + (right - left - 16) * (last > first ? (windows[index].end - first) / (last - first) : 0.5);
    const y = (value) => bottom - ((bottom - MARGIN.top) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
    const label = endLabeller(windows, timezone);
    const labelled = [];
    windows.forEach((_, index) => {
      if (x(index) - (labelled.length ? x(labelled.at(-1)) : -Infinity) > 116) labelled.push(index);
    });
    const nearest = (event) => {
      const at = event.clientX - box.getBoundingClientRect().left;
      return windows.reduce((best, _, index) => (Math.abs(x(index) - at) < Math.abs(x(best) - at) ? index : best), 0);
    };
    const rule = (kind, at) => svg("line", { class: kind, x1: at, x2: at, y1: MARGIN.top - 6, y2: bottom });
    const cursor = rule("cursor", -10);
    const tip = html("div", { class: "tip", role: "presentation" });
    const onpointermove = (event) => {
      const index = nearest(event);
      for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(index));
      const side = x(index) > width / 2 ? { left: "auto", right: `${width - x(index) + 12}px` } : { left: `${x(index) + 12}px`, right: "auto" };
      fill(tip, { style: side }, [html("b", {}, windows[index].name), describe(index)]);
    };
    const drawing = svg("svg", { width, height, role: "img", "aria-label": title, onpointermove, onclick: (event) => choose(nearest(event)) },
      ticks.map((tick) => [
        svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
        svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, format(tick)),
      ]),
      labelled.map((index) => svg("text",
        x(index) < width - 44 ? { x: x(index), y: height - 6, "text-anchor": "middle" } : { x: width, y: height - 6, "text-anchor": "end" },
        label(windows[index].end))),
      bars.map(({ values, tone }) => svg("path", {
        class: `bars ${tone}`,
        "stroke-width": thick,
        d: values.map((value, index) => (value ? `M${x(index).toFixed(1)} ${y(0)}V${y(value).toFixed(1)}` : "")).join(""),
      })),
      chosen >= 0 && rule("chosen", x(chosen)),
      lines.map(({ values, tone, bundle }) => [
        svg("path", { class: `line ${tone}`, "data-bundle": bundle, d: pathThrough(values, x, y) }),
        values[chosen] != null && tone !== "other" &&
          svg("circle", { class: `dot ${tone}`, "data-bundle": bundle, cx: x(chosen), cy: y(values[chosen]), r: 4 }),
      ]),
      cursor);
    show(box, drawing, tip);
  };
  const watcher = new ResizeObserver(() => (box.isConnected ? draw(box.clientWidth) : watcher.disconnect()));
  watcher.observe(box);
  return box;
}

function sparkline(values, tone) {
  const [width, height, most] = [84, 22, Math.max(...values)];
  const x = (index) => width - 3 - ((width - 6) * (values.length - 1 - index)) / Math.max(1, values.length - 1);
  const y = (value) => height - 2 - ((height - 4) * value) / most;
  return svg("svg", { width, height, class: "spark", "aria-hidden": "true" },
    svg("path", { class: `line ${tone}`, d: pathThrough(values, x, y) }),
    svg("circle", { class: `dot ${tone}`, cx: x(values.length - 1), cy: y(values.at(-1)), r: 2.5 }));
}

const swatch = (tone) => html("i", { class: `swatch ${tone}` });
const legendRow = (tone, name, value) => html("p", {}, swatch(tone), html("span", {}, name), html("b", {}, value));
const legend = (...entries) => html("p", { class: "legend" }, entries.map(([tone, name]) => html("span", {}, swatch(tone), name)));
