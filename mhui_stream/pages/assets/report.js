// The backtest report.

const isSweep = DATA.variants.length > 1;
const report = { listed: 50, unpacked: new Map() };

const packedSeries = (variant, store) => DATA.series.find((each) => each.variant === variant && each.store === store);

function seriesOf(variant, store) {
  const packed = packedSeries(variant, store);
  if (packed && !report.unpacked.has(packed)) {
    report.unpacked.set(packed, { ...unpackSeries(packed, DATA.items, DATA.variants[variant].job), lastSale: DATA.lastSale });
  }
  return report.unpacked.get(packed);
}

// The newest window that the data covers in full.
function openingWindow(windows) {
  const isWhole = (each) => each.final && each.full && each.transactions > 0 && (each.kind === "count" || each.end <= DATA.lastSale);
  return windows.findLast(isWhole) ?? windows.at(-1);
}

function reportView(series) {
  const nearest = (end) => series.windows.reduce((best, each) => (Math.abs(each.end - end) < Math.abs(best.end - end) ? each : best));
  const window = address.window == null ? openingWindow(series.windows) : nearest(address.window);
  return viewOf(series, window, (end) => go({ window: nearest(end).end }));
}

function reportPicker(store) {
  const matching = DATA.stores.filter((name) => name.toLowerCase().includes(looks.storeSearch.toLowerCase()));
  const name = DATA.stores[store] ?? address.store ?? "No sales";
  return {
    current: { id: name, name, missing: store < 0 },
    stores: matching.slice(0, report.listed).map((each) => ({ id: each, name: each })),
    matching: matching.length,
    total: DATA.stores.length,
    note: DATA.allStores > DATA.stores.length && `The report holds the largest ${whole(DATA.stores.length)} of ${whole(DATA.allStores)} stores.`,
    more: () => {
      report.listed = Infinity;
      redraw();
    },
    pick: (id) => go({ store: id }),
  };
}

function settingPicker(variant) {
  return h("select.control", { "aria-label": "Setting", autocomplete: "off", value: String(variant), onchange: (event) => go({ setting: DATA.variants[event.target.value].setting }) },
    DATA.variants.map(({ setting }, index) => h("option", { value: String(index) }, setting, index === bestVariant && " (best overall)")));
}

function describePage() {
  const variant = address.setting == null ? Math.max(0, bestVariant) : DATA.variants.findIndex(({ setting }) => setting === address.setting);
  const store = address.store == null ? 0 : DATA.stores.indexOf(address.store);
  const series = seriesOf(variant, store);
  const view = series && reportView(series);
  const missing = store < 0 ? "This report has no such store." : variant < 0 ? `This report has no setting ${address.setting}.` : "No window was published.";
  return frame({
    kind: "backtest",
    job: DATA.variants[Math.max(0, variant)].job,
    view,
    picker: reportPicker(store),
    controls: isSweep && settingPicker(variant),
    notices: [
      !view && empty(missing),
      view && address.window != null && address.window !== view.window.end &&
        `No window on this page ends at ${view.names.end(address.window)}, so this is the nearest.`,
    ],
    below: [
      view && trustCard(view),
      isSweep && store >= 0 && sweepCard(DATA.variants.map((_, index) => packedSeries(index, store)?.tally ?? {}), variant),
    ],
  });
}

const addressChanged = redraw;
redraw();
