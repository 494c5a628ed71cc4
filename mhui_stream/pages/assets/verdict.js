// The report's judgement of the lists: how they did in the period after their window, and which setting won.

// Sums come before ratios, so that a quiet week weighs no more than its sales, and an empty list earns nothing.
const beyondChance = (tally) => ratio(tally.next_beyond_chance, tally.next_sales);
const heldShare = (tally) => ratio(tally.next_held, tally.next_bundles);

// The index of the tally whose lists earned the most beyond chance; -1 if none earned anything.
function winnerOf(tallies) {
  const shares = tallies.map((tally) => beyondChance(tally) ?? 0);
  return Math.max(...shares) > 0 ? shares.indexOf(Math.max(...shares)) : -1;
}

const bestVariant = winnerOf(DATA.variants.map(({ tally }) => tally));

function outcomeChart(view) {
  const ends = view.judgements.map(({ end }) => end);
  const values = view.judgements.map((outcome) => ratio(outcome.beyond_chance, outcome.sales));
  return h("figure",
    h("h3", "What each window’s list earned beyond chance in the next period, as a share of all sales"),
    chart(view, { id: "outcomes", title: "Earned beyond chance in the next period", ends, format: percent, tickFormat: percent, lines: [{ name: "Beyond chance", tone: "c2", values }] }));
}

function trustCard(view) {
  const { tally, job, window } = view;
  const outcome = view.judgements.find(({ end }) => end === window.end);
  const subtitle = "Each list is judged on the period after its window, which is as long and shares no sale with it.";
  return job.slides && card("trust", "Did the lists hold?", subtitle,
    h("div.tiles",
      tile("Beyond chance", percent(beyondChance(tally)), "of the next period’s sales"),
      tile("Bundles that held", percent(heldShare(tally)), "still clearly above chance"),
      tile("Bundles a window", tenths(tally.found / tally.windows), `${whole(tally.empty)} of ${counted(tally.windows, "window")} empty`),
      tile("Turnover", percent(ratio(tally.entered, tally.compared)), "of a list is new"),
      tally.incomplete > 0 && tile("Incomplete", whole(tally.incomplete), "windows met a limit", "warn")),
    view.judgements.length > 1 && outcomeChart(view),
    tally.judged
      ? hint(`${whole(tally.judged)} of ${counted(tally.windows, "window")} are judged. `, outcome?.bundles > 0 &&
        `Of this window’s ${counted(outcome.bundles, "bundle")}, ${whole(outcome.held)} held, and they earned ${amount(outcome.beyond_chance)} beyond chance.`)
      : empty("No list can be judged: that needs a whole window, and a whole period of sales after it."));
}

// `tallies` has the chosen store's for each swept setting.
function sweepCard(tallies, chosen) {
  const winner = winnerOf(tallies);
  const overall = DATA.variants[bestVariant];
  const describe = (tally, index) => h("div.row", { key: index, ...pressable(() => go({ setting: DATA.variants[index].setting })), "aria-pressed": String(index === chosen) },
    h("span.about", h("span.name", DATA.variants[index].setting, index === winner && pill("best", "good")), h("small", tally.windows ? sentence(
      `${tenths(tally.found / tally.windows)} bundles a window`,
      `empty in ${whole(tally.empty)} of ${counted(tally.windows, "window")}`,
      tally.incomplete > 0 && `${whole(tally.incomplete)} incomplete`) : "No window")),
    h("span.figure.held", h("b", percent(heldShare(tally))), h("small", "held")),
    h("span.figure.beyond", h("b", percent(beyondChance(tally))), h("small", "beyond chance"), meter(beyondChance(tally) / beyondChance(tallies[winner] ?? {}), "c2")));
  const verdict = winner < 0
    ? "No setting wins here: none had a list that could be judged and earned anything beyond chance."
    : `${DATA.variants[winner].setting} wins here: its lists earned the most beyond chance in the next period.`;
  return card("sweep", "Which setting is best?", [verdict, DATA.allStores > 1 && overall && ` Over all ${whole(DATA.allStores)} stores, ${overall.setting} wins.`], tallies.map(describe));
}
