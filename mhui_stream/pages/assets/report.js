// The backtest report.

const picked = { variant: 0, source: 0, end: null };
const page = document.body.appendChild(html("main"));
const sweptKeys = Object.keys(DATA.variants[0].swept);

// Sums come before ratios, so that a quiet week weighs no more than its sales.
function followUpOf(windows) {
  const followed = windows.filter((each) => each.followUp).map((each) => each.followUp);
  const listing = followed.filter((each) => each.kept.length);
  const total = (what, period, among = listing) => sum(among.map((each) => each[what][period]));
  return {
    windows: followed.length,
    kept: ratio(total("listed", 1), total("listed", 0)),
    trade: ratio(total("everything", 1), total("everything", 0)),
    covered: ratio(total("listed", 1), total("everything", 1, followed)),
  };
}

const windowsOf = (variant) => DATA.series.filter((each) => each.variant === variant).flatMap((each) => each.windows);

function pick(change) {
  Object.assign(picked, change);
  draw();
}

function summaryTiles() {
  const { tally, job } = DATA.variants[picked.variant];
  const { kept, trade, windows } = followUpOf(windowsOf(picked.variant));
  const sources = DATA.allSources > 1 ? `over ${counted(DATA.allSources, "source")}, ` : "";
  return html("div", { class: "tiles" },
    tile("Windows", whole(tally.windows), `${sources}${tally.incomplete ? whole(tally.incomplete) : "none"} incomplete`, tally.incomplete ? "warn" : ""),
    tile("Bundles a window", tenths(tally.found / tally.windows), tally.empty ? `${counted(tally.empty, "window")} with none` : "no window is empty"),
    job.slides && tile("Turnover", percent(ratio(tally.entered, tally.compared)), "of a list is new since the last"),
    job.slides && tile("Still earned next period", percent(kept), windows ? `while all sales went to ${percent(trade)}` : "needs two windows' length of input"));
}

function sweepCard() {
  const followUps = DATA.variants.map((_, variant) => followUpOf(windowsOf(variant)));
  const barred = (name, index) => [percent(followUps[index][name]), meter(followUps[index][name] / Math.max(...followUps.map((each) => each[name])), "c0")];
  const columns = [
    ...sweptKeys.map((key) => [key, "setting"]),
    ["Bundles", "number roomy-only", "In a window, on average"],
    ["Empty", "number roomy-only", "Windows with no bundle"],
    ["Incomplete", "number roomy-only", "Results that a limit cut short"],
    ["Turnover", "number", "The share of a list that is new since the previous window"],
    ["Still earned", "number", "What the top lists earned in the next period, against their own windows"],
    ["Of next sales", "number", "The share of the next period's sales that the top lists covered"],
  ];
  const rows = DATA.variants.map(({ swept, tally }, variant) => ({
    class: variant === picked.variant ? "choice picked" : "choice",
    onclick: () => pick({ variant }),
    cells: [
      ...sweptKeys.map((key, index) => index ? swept[key] : html("label", {},
        html("input", { type: "radio", name: "variant", id: `variant-${variant}`, checked: variant === picked.variant }), swept[key])),
      tenths(tally.found / tally.windows),
      whole(tally.empty ?? 0),
      whole(tally.incomplete ?? 0),
      percent(ratio(tally.entered, tally.compared)),
      barred("kept", variant),
      barred("covered", variant),
    ],
  }));
  return card("How the settings compare", hint("Choose a row to see it below"), table(columns, rows));
}

function turnoverCard(view) {
  const { windows } = view;
  const [entered, left] = [0, 1].map((way) => windows.map(({ moved }, index) => moved[way] - (windows[index - 1]?.moved[way] ?? 0)));
  const most = Math.max(3, ...entered, ...left);
  return card("What entered and left", legend(["good", "entered"], ["bad", "left"]),
    chart({
      ...view,
      title: "Bundles that entered and left, window by window",
      timezone: view.job.timezone,
      height: 190,
      ticks: roundTicks(-most, most),
      format: (count) => compact(Math.abs(count)),
      bars: [{ values: entered, tone: "good" }, { values: left.map((count) => -count), tone: "bad" }],
      describe: (index) => [legendRow("good", "entered", whole(entered[index])), legendRow("bad", "left", whole(left[index]))],
    }),
    hint("Each final window is compared with the one before it; a bar also counts any windows that are not shown. Click a chart to see a window's bundles."));
}

function followUpCard(view) {
  const windows = view.windows.filter((each) => each.followUp);
  const change = (what) => windows.map(({ followUp }) => ratio(followUp[what][1], followUp[what][0]));
  const [kept, trade] = [change("listed"), change("everything")];
  // After a holiday the ratio can be in the thousands, which would flatten the rest.
  const capped = (values) => values.map((value) => value && Math.max(0, Math.min(2, value)));
  const lines = [{ values: capped(trade), tone: "muted" }, { values: capped(kept), tone: "c0" }];
  const unit = view.job.measure === "weighted support" ? "weight" : "amount";
  return card("Did the top list keep earning?", legend(["c0", "top list"], ["muted", "all sales"]),
    windows.length ? chart({
      title: "Earnings in the next period, against the window's own",
      windows,
      timezone: view.job.timezone,
      chosen: windows.indexOf(view.windows[view.chosen]),
      choose: (index) => pick({ end: windows[index].end }),
      height: 190,
      ticks: roundTicks(0, Math.max(1, ...capped([...kept, ...trade]))),
      format: (value) => percent(value) + (value === 2 ? "+" : ""),
      lines,
      describe: (index) => [
        legendRow("c0", windows[index].followUp.listed.map(amount).join(" → "), percent(kept[index])),
        legendRow("muted", "all sales", percent(trade[index])),
      ],
    }) : html("p", { class: "empty" }, "No whole window has a whole period after it in this input."),
    hint(`What a window's best ${DATA.top} bundles earned in the next period, against what they earned in the window. `,
      "That period is as long as the window and starts at its end, so they share no sale. ",
      `A line's ${unit} counts once, however many bundles hold it. `,
      "Where the top list falls below all sales, it faded faster than trade did."));
}

function regularsCard({ windows, bundles, job, choose }) {
  const columns = [["Bundle", "bundle"], ["Windows", "number"], ["Best rank", "number"], [`Best ${job.measure}`, "number roomy-only"]];
  const rows = regulars(windows).slice(0, 10).map(({ bundle, count, rank, value, peak }) => ({
    class: "choice",
    onclick: () => choose(peak),
    cells: [bundleName(bundles[bundle]), [whole(count), meter(count / windows.length, "c0")], rank, amount(value)],
  }));
  return rows.length > 0 && card("Longest on the list", hint("Choose a bundle to see its best window"), table(columns, rows));
}

function sourcePicker() {
  const more = DATA.allSources > DATA.sources.length && ` (the largest ${DATA.sources.length} of ${whole(DATA.allSources)})`;
  return html("label", { class: "picker" }, "Source", more,
    html("select", { id: "source", onchange: (event) => pick({ source: Number(event.target.value) }) },
      DATA.sources.map((name, index) => html("option", { value: index, selected: index === picked.source }, name))));
}

function seriesCards({ windows, allWindows }, job) {
  const followed = windows.findLastIndex((each) => each.followUp && each.top.length);
  const asked = picked.end == null ? followed : windows.findIndex((each) => each.end >= picked.end);
  const choose = (index) => pick({ end: windows[index].end });
  const view = { windows, bundles: DATA.bundles, job, chosen: asked < 0 ? windows.length - 1 : asked, choose };
  return [
    allWindows > windows.length && hint(`Showing ${whole(windows.length)} of ${whole(allWindows)} windows, evenly spaced.`),
    windows.length > 1 && [html("div", { class: "pair" }, followUpCard(view), turnoverCard(view)), historyCard(view, draw)],
    windowCard(view),
    windows.length > 1 && regularsCard(view),
  ];
}

function draw() {
  const { job, tally } = DATA.variants[picked.variant];
  const series = DATA.series.find((each) => each.variant === picked.variant && each.source === picked.source);
  keepingFocus(() => show(page,
    masthead("backtest", job),
    tally.windows > 0 && summaryTiles(),
    sweptKeys.length > 0 && sweepCard(),
    DATA.sources.length > 1 && sourcePicker(),
    series ? seriesCards(series, job) : html("p", { class: "card empty" }, "No window was published.")));
}

draw();
