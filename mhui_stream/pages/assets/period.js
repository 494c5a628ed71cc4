// The whole period: a ranking over every window, and a chart of its best.

const CHARTED = 6;
const ORDERS = {
  total: ["Earned most", (a, b) => b.total - a.total],
  windows: ["Longest on the list", (a, b) => b.windows - a.windows || b.total - a.total],
  best: ["Best window", (a, b) => b.best - a.best],
};

function lineOf(view, bundle, tone) {
  return { key: bundle.key, name: bundleText(bundle), tone, values: view.comparable.map((each) => valueOf(each.listed.get(bundle.key))) };
}

// The first few, and also the pinned bundle and the one with the best window of all.
function chartedOf(view, ranked) {
  const peak = ranked.toSorted(ORDERS.best[1])[0];
  const pinned = view.period.standings.find(({ key }) => key === view.pinned);
  return [...new Set([...ranked.slice(0, CHARTED), peak, pinned].filter(Boolean))];
}

function periodCard(view) {
  const { period, comparable, names, question } = view;
  const others = view.windows.length - comparable.length;
  if (view.windows.length < 2) return null;
  const ranked = found(period.standings).toSorted(ORDERS[looks.order][1]);
  const charted = chartedOf(view, ranked);
  const ranks = new Map(ranked.map((row, index) => [row, index + 1]));
  const describe = (row) => bundleRow(view, row,
    h("span.rank", ranks.get(row), charted.includes(row) && swatch(`c${charted.indexOf(row)}`)),
    h("span.about", bundleName(row), h("small", `Listed in ${whole(row.windows)} of ${counted(period.windows, "window")}, from ${names.end(row.first)} to ${names.end(row.last)}`)),
    h("span.figure.best", h("b", amount(row.best)), h("small", "at its best")),
    h("span.figure.average", h("b", amount(row.total / period.windows)), h("small", "a window")));
  const subtitle = `${capital(valueName(question))}, in the windows that end from ${names.end(comparable[0].end)} to ${names.end(comparable.at(-1).end)}. A bundle counts only while listed.`;
  return card("period", "What did best over the whole period?", subtitle,
    ranked.length > 1 && h("div.switch", { role: "group", "aria-label": "Order" }, Object.entries(ORDERS).map(([order, [text]]) =>
      h("button", { "aria-pressed": String(order === looks.order), onclick: () => look({ order }) }, text))),
    !ranked.length && empty(period.bundles ? `No bundle in this period has “${address.find}”.` : "No window of this period lists anything."),
    ranked.length > 0 && h("figure",
      chart(view, {
        id: "period",
        title: `Bundles by window: ${valueName(question)}`,
        ends: comparable.map(({ end }) => end),
        lines: charted.map((row, index) => lineOf(view, row, `c${index}`)),
      }),
      h("figcaption",
        h("p.legend", charted.map((row, index) => h("span", { key: row.key }, swatch(`c${index}`), bundleName(row)))),
        hint(`The chart draws ${whole(charted.length)} of ${counted(period.bundles, "bundle")}, each while it was listed. `,
          period.bundles > charted.length && "Pin another to add it. ",
          period.windows > comparable.length && `It shows ${whole(comparable.length)} of ${whole(period.windows)} windows; the ranking counts them all.`))),
    h("div.standings", opening("standings", ranked, CHARTED, describe)),
    period.bundles > period.standings.length && hint(`The page holds the best ${whole(period.standings.length)} of ${whole(period.bundles)} bundles.`),
    comparable.some((each) => each.lengths.itemsets > DATA.top) && hint(`Only the best ${DATA.top} of each window count here.`),
    others > 0 && hint(`${counted(others, "window")} made under other settings ${others === 1 ? "is" : "are"} left out.`),
    view.trimmed && hint("Older windows are not kept here. A backtest report has them."));
}
