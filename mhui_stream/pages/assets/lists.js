// One window's lists: what to bundle, and what is moving.

const SPARK_WINDOWS = 20;
const ONE_ORDER = 0.5;

const cutFrom = (window, list) => window.lengths[list] - window[list].length;

function evidence(row) {
  const sold = row.items.length > 1 ? "Bought together" : "Bought";
  const often = row.lift == null
    ? `${sold} ${counted(row.support, "time")}`
    : sentence(`${sold} ${times(row.lift)} as often as chance`, counted(row.support, "time"));
  return [
    sentence(often, row.customers != null && `by ${counted(row.customers, "customer")}`),
    row.largest_share >= ONE_ORDER && [" · ", h("b.warn", `${percent(row.largest_share)} from one order`)],
  ];
}

function movement(rank, previous) {
  if (!previous) return h("small.move.c0", { title: "Not in the window before" }, "new");
  const [tone, arrow] = previous > rank ? ["good", "▲"] : ["bad", "▼"];
  return previous !== rank && h("small.move", { class: tone, title: `Was number ${previous}` }, `${arrow}${Math.abs(previous - rank)}`);
}

function rankedRows(view) {
  const { window, comparable, question } = view;
  const recent = comparable.slice(0, comparable.indexOf(window) + 1).slice(-SPARK_WINDOWS);
  const most = Math.max(...window.itemsets.map(valueOf));
  const rows = found(window.itemsets);
  const describe = (row) => {
    const rank = window.itemsets.indexOf(row) + 1;
    const bar = meter(valueOf(row) / most, "c0");
    return bundleRow(view, row,
      h("span.rank", rank, view.job.slides && movement(rank, row.previous_rank)),
      h("span.about", bundleName(row), h("small", evidence(row))),
      recent.length > 1 && sparkline(recent.map((each) => valueOf(each.listed.get(row.key)))),
      h("span.figure.utility", h("b", amount(row.utility)), h("small", measureName(question)), !question.ofBundles && bar),
      question.ofBundles && h("span.figure.excess", h("b", amount(row.excess)), h("small", "beyond chance"), bar));
  };
  return h("div.ranked",
    window.itemsets.length > 0 && !rows.length && empty(`No bundle in this window has “${address.find}”.`),
    opening("itemsets", rows, 10, describe, cutFrom(window, "itemsets")));
}

function unconfirmedRows(view) {
  const rows = found(view.window.unconfirmed);
  return rows.length > 0 && h("div.unconfirmed",
    h("h3", "Unconfirmed: these earned the most, but may be chance"),
    rows.map((row) => bundleRow(view, row,
      h("span.about", bundleName(row), h("small", evidence(row), " · ", h("b.warn", DATA.reasons[row.reason]))),
      h("span.figure", h("b", amount(row.utility)), h("small", measureName(view.question))))));
}

function leftRows(view) {
  const rows = found(view.window.left);
  return rows.length > 0 && h("div.left",
    h("h3", "No longer listed"),
    opening("left", rows, 3, (row) => bundleRow(view, row, bundleName(row)), cutFrom(view.window, "left")));
}

function bundlesCard(view) {
  const { window, question } = view;
  const subtitle = question.ofBundles
    ? "Products that sell together more often than chance, by what that earns. Near-repeats are left out."
    : `The combinations with the greatest ${(question.measure ?? "utility").replace("_", " ")}. They are not tested against chance.`;
  return card("bundles", question.ofBundles ? "What should we bundle?" : "What earns the most?", subtitle,
    rankedRows(view),
    window.whyShort && empty(window.whyShort),
    unconfirmedRows(view),
    leftRows(view));
}

function moversCard(view) {
  const { window, question, job } = view;
  if (!question.ofBundles || !job.slides || !window.transactions) return null;
  const section = (list, title, tone, arrow) => {
    const rows = found(window[list]);
    const describe = (row) => bundleRow(view, row,
      h("span.about", bundleName(row), h("small", `Sold ${counted(row.recent, "time")} lately; an even pace gives ${tenths(row.due)}`)),
      h("span.change", { class: tone }, `${arrow} ${wholePercent(Math.abs(row.recent / row.due - 1))}`));
    const none = window[list].length ? `None with “${address.find}”.` : `Nothing is clearly ${list}.`;
    return h(`div.${list}`, h("h3", title), !rows.length && hint(none),
      opening(list, rows, 4, describe, cutFrom(window, list)));
  };
  return card("movers", "What is moving?", "The window’s newest part against the rest, where chance does not explain it.",
    window.full
      ? [section("rising", "Rising", "good", "▲"), section("fading", "Fading", "bad", "▼")]
      : empty("This needs a whole window of sales."));
}
