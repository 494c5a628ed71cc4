// Turns one store's data, as page_data.py packs it, into objects. A bundle is known by its `key`.

const DATA = JSON.parse(document.getElementById("data").textContent);

const keyOf = (codes) => JSON.stringify([...codes].sort());

function unpackSeries(packed, packedItems, job) {
  const items = packedItems.map(([code, label]) => ({ code, name: label ?? code }));
  const bundle = (numbers) => ({ items: numbers.map((number) => items[number]), key: keyOf(numbers.map((number) => items[number].code)) });
  const rows = (holder, list) => holder[list].map((cells) => ({
    ...Object.fromEntries(DATA.fields[list].map((field, index) => [field, cells[index]])),
    ...bundle(cells[0]),
  }));
  const periods = packed.periods.map((period) => ({ ...period, standings: rows(period, "standings") }));
  const windows = packed.windows.map((window) => ({
    ...window,
    ...Object.fromEntries(["itemsets", "rising", "fading", "unconfirmed"].map((list) => [list, rows(window, list)])),
    left: window.left.map(bundle),
    partners: new Map(window.partners.map(([item, partners]) =>
      [items[item].code, partners.map(([partner, confidence]) => ({ ...items[partner], confidence }))])),
    period: periods[window.period],
  }));
  for (const window of windows) window.listed = new Map(window.itemsets.map((row) => [row.key, row]));
  return { ...packed, job, items, windows, names: windowNamer(windows, job.timezone) };
}

const valueOf = (row) => (row ? row.excess ?? row.utility : null);

// What every card is drawn from. `comparable` are the windows that answer the same question as `window`.
function viewOf(series, window, choose) {
  const { period } = window;
  const comparable = series.windows.filter((each) => each.period === period);
  const pinned = address.item.length ? keyOf(address.item) : null;
  return { ...series, window, period, question: period.question, comparable, pinned, choose };
}

// A bundle is found if each word of the search is in the name or the code of one of its items.
function found(bundles) {
  const words = address.find.toLowerCase().split(/\s+/).filter(Boolean);
  const has = (items, word) => items.some(({ code, name }) => `${code} ${name}`.toLowerCase().includes(word));
  return words.length ? bundles.filter(({ items }) => words.every((word) => has(items, word))) : bundles;
}
