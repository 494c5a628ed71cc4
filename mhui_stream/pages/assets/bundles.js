// One source's bundles: their history as a chart, and one window's list. Both pages show these.
// A view is {windows, bundles, job, chosen, choose}; a row is [bundle, value, support, bond, share, previous rank].

const COLOURS = 8;
const MOST_LINES = 120;
const NEAR_WINDOWS = 60;
const SPARK_WINDOWS = 20;
const ONE_ORDER = 0.5;

const looks = { axis: "value", range: "near", tones: new Map() };

// The best few get colours, and keep them for as long as they stay among the best.
function tonesFor(view) {
  const best = view.windows[view.chosen].top.slice(0, COLOURS).map(([bundle]) => bundle);
  const identity = (bundle) => JSON.stringify(view.bundles[bundle].items) + view.bundles[bundle].size;
  const kept = new Map(best.map((bundle) => [identity(bundle), looks.tones.get(identity(bundle))]));
  const free = Array.from({ length: COLOURS }, (_, index) => `c${index}`).filter((tone) => ![...kept.values()].includes(tone));
  looks.tones = new Map([...kept].map(([id, tone]) => [id, tone ?? free.shift()]));
  return new Map(best.map((bundle) => [bundle, looks.tones.get(identity(bundle))]));
}

function bundleText({ names, size }) {
  return [...names, ...(size > names.length ? [`${whole(size - names.length)} more`] : [])].join(" + ");
}

function bundleName({ items, names, size }) {
  const parts = names.map((name, index) => html("bdi", { title: items[index] }, name));
  if (size > names.length) parts.push(html("em", {}, `${whole(size - names.length)} more`));
  return html("span", { class: "name" }, parts.map((part, index) => [index > 0 && html("i", {}, " + "), part]));
}

// Every bundle's record, those with the most windows first.
function regulars(windows) {
  const records = new Map();
  windows.forEach(({ top }, index) => top.forEach(([bundle, value], place) => {
    const record = records.get(bundle) ?? { bundle, count: 0, rank: Infinity, value: 0 };
    if (value > record.value) Object.assign(record, { value, peak: index });
    records.set(bundle, Object.assign(record, { count: record.count + 1, rank: Math.min(record.rank, place + 1) }));
  }));
  return [...records.values()].sort((a, b) => b.count - a.count || b.value - a.value);
}

// The part of a view that is around its chosen window.
function near(view) {
  const first = Math.max(0, Math.min(view.chosen - NEAR_WINDOWS / 2, view.windows.length - NEAR_WINDOWS));
  const windows = view.windows.slice(first, first + NEAR_WINDOWS);
  return { ...view, windows, chosen: view.chosen - first, choose: (index) => view.choose(first + index) };
}

function historyCard(wholeView, redraw) {
  const view = looks.range === "near" ? near(wholeView) : wholeView;
  const { windows, bundles, job, chosen } = view;
  const byRank = looks.axis === "rank";
  const tones = tonesFor(view);
  const series = new Map();
  const commonest = regulars(windows).slice(0, MOST_LINES).map(({ bundle }) => bundle);
  for (const bundle of [...windows[chosen].top.map(([bundle]) => bundle), ...commonest]) {
    series.set(bundle, windows.map(() => null));
  }
  windows.forEach(({ top }, index) => top.forEach(([bundle, value], rank) => {
    if (series.has(bundle)) series.get(bundle)[index] = byRank ? rank + 1 : value;
  }));
  const most = Math.max(...[...series.values()].map((values) => Math.max(...values)), 0);
  const ranks = most > 5 ? [20, 15, 10, 5, 1].filter((rank) => rank < most + 5) : [5, 4, 3, 2, 1];
  const toggle = (look, options) => html("div", { class: "switch" }, Object.entries(options).map(([value, text]) =>
    html("button", {
      id: `${look}-${value}`,
      "aria-pressed": String(looks[look] === value),
      onclick: () => { looks[look] = value; redraw(); },
    }, text)));
  const controls = [
    wholeView.windows.length > NEAR_WINDOWS && toggle("range", { near: "Nearby", all: "All" }),
    toggle("axis", { value: capital(job.measure), rank: "Rank" }),
  ];
  return card("Bundles over time", controls,
    chart({
      ...view,
      title: `Each bundle's ${byRank ? "rank" : job.measure}, window by window`,
      timezone: job.timezone,
      height: 250,
      ticks: byRank ? ranks : roundTicks(0, most),
      format: compact,
      lines: [...series].reverse().map(([bundle, values]) => ({ bundle, values, tone: tones.get(bundle) ?? "other" })),
      describe: (index) => windows[index].top.slice(0, 5).map(([bundle, value]) =>
        legendRow(tones.get(bundle) ?? "other", bundleText(bundles[bundle]), compact(value))),
    }));
}

function movement(rank, previous) {
  if (!previous) return pill("new", "new");
  if (previous === rank) return html("span", { class: "hint", title: "Same rank as before" }, "–");
  const [tone, arrow] = previous > rank ? ["good", "▲"] : ["bad", "▼"];
  return html("span", { class: `move ${tone}`, title: `Was number ${previous}` }, `${arrow} ${Math.abs(previous - rank)}`);
}

function spotlight(bundle) {
  for (const mark of document.querySelectorAll(".chart [data-bundle]")) {
    mark.classList.toggle("lit", mark.dataset.bundle === String(bundle));
    mark.classList.toggle("dimmed", bundle != null && mark.dataset.bundle !== String(bundle));
  }
}

function bundleTable(view) {
  const { windows, bundles, job, chosen } = view;
  const { top, followUp } = windows[chosen];
  const tones = tonesFor(view);
  const recent = windows.slice(Math.max(0, chosen + 1 - SPARK_WINDOWS), chosen + 1);
  const columns = [
    ["#", "rank"],
    job.slides && ["Move", "movement", "Against the previous final window"],
    ["Bundle", "bundle"],
    [capital(job.measure), "number value"],
    job.slides && ["History", "wide-only"],
    ["Support", "number roomy-only", "Transactions that hold all the items"],
    ["Bond", "number roomy-only", "Of the transactions that hold any of the items, the share that hold all"],
    ["Top order", "number roomy-only", "The share that came from a single order"],
    followUp && ["Next period", "number roomy-only", "What it earned in the period after, against this window"],
  ];
  const rows = top.map(([bundle, value, support, bond, share, previous], index) => {
    const tone = tones.get(bundle) ?? "other";
    const oneOrder = html("span", { class: share >= ONE_ORDER ? "warn" : null }, percent(share));
    const later = followUp && ` · next period ${percent(followUp.kept[index])}`;
    const cells = [
      [swatch(tone), index + 1],
      movement(index + 1, previous),
      [bundleName(bundles[bundle]), html("small", { class: "narrow-only" }, `support ${whole(support)} · top order `, oneOrder.cloneNode(true), later)],
      [amount(value), meter(value / top[0][1], tone)],
      sparkline(recent.map((each) => each.top.find((row) => row[0] === bundle)?.[1] ?? null), tone),
      whole(support),
      hundredths(bond),
      oneOrder,
      percent(followUp?.kept[index]),
    ];
    return {
      class: "ranked",
      cells: cells.filter((_, column) => columns[column]),
      onpointerenter: () => spotlight(bundle),
      onpointerleave: () => spotlight(null),
    };
  });
  return table(columns.filter(Boolean), rows);
}

function windowCard(view) {
  const { windows, bundles, chosen, choose } = view;
  const current = windows[chosen];
  const step = (id, label, arrow, to) =>
    html("button", { id, "aria-label": label, "aria-disabled": String(!windows[to]), onclick: () => windows[to] && choose(to) }, arrow);
  const facts = [
    counted(current.transactions, "transaction"),
    `gross ${amount(current.gross)}`,
    !current.full && "not yet a whole window",
    current.late && `${whole(current.late)} late`,
    current.found > current.top.length && `the best ${current.top.length} of ${whole(current.found)} bundles`,
  ];
  const title = [capital(current.name), current.final ? pill("final", "good") : pill("provisional", "warn")];
  const unnamed = current.left - current.topLeft.length;
  return card(title,
    windows.length > 1 && html("div", { class: "switch" },
      step("earlier", "Earlier window", "‹", chosen - 1),
      step("later", "Later window", "›", chosen + 1),
      step("latest", "Latest window", "Latest", chosen === windows.length - 1 ? -1 : windows.length - 1)),
    hint(facts.filter(Boolean).join(" · ")),
    current.advice && html("p", { class: "notice" }, `Incomplete: ${current.advice}`),
    current.top.length ? bundleTable(view) : html("p", { class: "empty" }, "No bundle meets the conditions in this window."),
    current.left > 0 && html("div", { class: "left" },
      html("h3", {}, "Left the list"),
      current.topLeft.map((bundle) => bundleName(bundles[bundle])),
      unnamed > 0 && hint(`and ${whole(unnamed)} more`)));
}
