// What is behind the pinned bundle: its figures, history, split by item and partners.

// Declared figures in plain words, and in order. Any other follows under its own title.
const PLAIN_TITLES = {
  utility: "earned", excess: "beyond chance", lift: "against chance",
  support: "times bought", customers: "customers", largest_share: "from one order", bond: "sold together",
};

function pinnedFacts(view, row, standing) {
  const { names, question, period } = view;
  const fact = (title, value, meaning) => h("div", { title: meaning, key: title }, h("dt", title), h("dd", value));
  const titles = { ...PLAIN_TITLES, utility: measureName(question) };
  const figures = Object.keys({ ...titles, ...DATA.figures }).map((name) => [name, DATA.figures[name]])
    .filter(([name, figure]) => row?.[name] != null && !figure.by_item && name !== "previous_rank");
  const date = (end) => (view.windows.some((each) => each.end === end) ? link(names.end(end), () => view.choose(end)) : names.end(end));
  return [
    row && h("dl.figures", figures.map(([name, { title, kind, meaning }]) => fact(capital(titles[name] ?? title), FORMATS[kind](row[name]), meaning))),
    standing && view.comparable.length > 1 && [
      h("h3", `${capital(valueName(question))}, by window`),
      chart(view, { id: "pinned", title: "The pinned bundle, by window", ends: view.comparable.map(({ end }) => end), lines: [lineOf(view, standing, "c0")] }),
      h("dl.dates",
        fact("First listed", date(standing.first)),
        fact("Last listed", date(standing.last)),
        fact("Best window", [amount(standing.best), ", ", date(standing.best_window)]),
        fact("On the list", `${whole(standing.windows)} of ${counted(period.windows, "window")}, at best number ${standing.best_rank}`)),
    ],
  ];
}

// The split of the window on show, or else of the last one that listed the bundle.
function itemSplit(view, items, shownRow) {
  const last = !shownRow && view.comparable.findLast(({ listed }) => listed.has(view.pinned));
  const row = last ? last.listed.get(view.pinned) : shownRow;
  const most = Math.max(...(row?.split ?? []));
  return h("div.split", h("h3", row?.split ? ["Split by item", last && `, ${view.names.span(last.start, last.end)}`] : "Items"),
    opening("items", items, 6, ({ code, name }, index) => h("div.item", { key: code },
      h("span.about", h("bdi", name), h("small", sentence(
        code !== name && code,
        row?.confidence && `in ${percent(row.confidence[index])} of the sales of the other${items.length > 2 ? "s" : ""}`))),
      row?.split && h("span.figure", h("b", exactAmount(row.split[index])), meter(row.split[index] / most, "c0")))));
}

// Published partners where the job has them; otherwise the listed bundles that share an item.
function partnersOf(view, items) {
  const codes = new Set(items.map(({ code }) => code));
  const published = items.flatMap((item) => (view.window.partners.get(item.code) ?? []).map((partner) => ({ ...partner, of: item })))
    .filter(({ code }) => !codes.has(code))
    .sort((a, b) => b.confidence - a.confidence);
  if (published.length) {
    return h("div.partners", h("h3", "Partners"), opening("partners", published, 5, (partner) =>
      h("div.item", h("span.about", h("bdi", partner.name), h("small", `in ${percent(partner.confidence)} of the sales of `, h("bdi", partner.of.name))))));
  }
  const related = view.period.standings.filter((row) => row.key !== view.pinned && row.items.some(({ code }) => codes.has(code)));
  return h("div.partners", h("h3", "Partners"),
    !related.length && hint("Its items are in no other listed bundle."),
    opening("partners", related.sort(ORDERS.total[1]), 4, (row) =>
      bundleRow(view, row, h("span.about", bundleName(row), h("small", `Listed in ${counted(row.windows, "window")}`)))));
}

function pinnedCard(view) {
  const { window, pinned } = view;
  if (!pinned) return null;
  const isPinned = ({ key }) => key === pinned;
  const row = [window.itemsets, window.rising, window.fading, window.unconfirmed].flat().find(isPinned);
  const standing = view.period.standings.find(isPinned);
  const items = (row ?? standing)?.items ?? address.item.map((code) => view.items.find((item) => item.code === code) ?? { code, name: code });
  const rank = window.itemsets.findIndex(isPinned) + 1;
  const span = view.names.span(window.start, window.end);
  return h("section.card.pinned", { "aria-label": "Pinned bundle" },
    h("header",
      h("p.eyebrow", "What is behind this one?"),
      h("h2", bundleName({ items })),
      h("button.close", { "aria-label": "Unpin", onclick: () => go({ item: [] }) }, "×")),
    h("p.verdict",
      rank ? pill(`number ${rank}`, "c0") : pill(standing || row ? "not listed" : "not listed in this period", "muted"),
      window.rising.some(isPinned) && pill("rising", "good"),
      window.fading.some(isPinned) && pill("fading", "bad"),
      row?.reason && pill(DATA.reasons[row.reason], "warn"),
      h("small", span)),
    pinnedFacts(view, row, standing),
    itemSplit(view, items, row),
    partnersOf(view, items),
    hint(h("code", "mhui-stream explain"), " gives its figures in every window, listed or not, and by store."));
}
