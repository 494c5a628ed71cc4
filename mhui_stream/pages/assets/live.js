// The worker's page. It asks for news every two seconds, and only while it can be seen.

const POLL_MS = 2000;
const LOADING_POLL_MS = 400;

const live = { news: null, series: null, store: null, unreachable: false, listed: 50, turn: 0, timer: null };

function statusPill() {
  const { news } = live;
  const [text, tone] = [
    live.unreachable && ["worker unreachable", "bad"],
    news?.problem && ["not updating", "bad"],
    (!news || (news.loading && !live.store)) && ["loading", "muted"],
    news?.worker.notReady.length && [news.worker.notReady[0], "warn"],
    address.window != null && ["held", "warn"],
    ["live", "good"],
  ].find(Boolean);
  return h("div", { role: "status" }, pill(text, `state ${tone}`));
}

function operationsCard({ worker }) {
  const dead = worker.deadLetters.reduce((total, [, count]) => total + count, 0);
  const causes = worker.deadLetters.map(([cause, count]) => `${cause} ${whole(count)}`).join(", ");
  return card("operations", "Is the worker keeping up?", "These are the figures of the worker that serves this page.",
    h("div.tiles",
      worker.streamTime != null && tile("Stream time", dateFormat(DATA.job.timezone, CLOCK).format(worker.streamTime), dateFormat(DATA.job.timezone, DATE).format(worker.streamTime)),
      tile("Records", whole(worker.records), "since it started"),
      tile("Lag", whole(worker.lag), `records, on its ${counted(worker.partitions, "partition")}`),
      tile("Dead letters", whole(dead), causes || "none", dead > 0 && "bad")));
}

function whyNoFigures({ loading, overflowed }) {
  if (loading) return address.store ? "Looking for this store’s results…" : "Reading the latest results…";
  if (!address.store) return "Waiting for the first result. It comes when a window closes, or the worker has caught up.";
  return overflowed
    ? "This store’s results are not here: there are more stores than the page keeps, and the quietest are left out."
    : "The output topic has no result for this store. It may have been quiet for longer than the topic keeps results.";
}

function viewNotices(view, news) {
  const { window, windows, names, question } = view;
  const latest = windows.at(-1);
  const isHeld = window.end === address.window;
  const release = link("Back to live", () => go({ window: null }));
  return [
    isHeld && notice(`Held at this window. ${window === latest ? "" : `The latest ends at ${names.end(latest.end)}. `}`, release),
    address.window != null && !isHeld && notice(
      `The window that ends at ${names.end(address.window)} is ${news.loading ? "not read yet" : "not kept here"}, so this is the latest. `, release),
    !isHeld && latest.kind === "time" && latest.end < (news.newestFinal ?? -Infinity) &&
      `This store has had no result since ${names.end(latest.end)}, while others have reached ${names.end(news.newestFinal)}.`,
    question.conditions != null && question.conditions !== DATA.job.conditions && `This window was made under other settings than the worker has now: ${question.conditions}.`,
  ];
}

function describePage() {
  const { news, series, store } = live;
  const window = series && (series.windows.find(({ end }) => end === address.window) ?? series.windows.at(-1));
  const choose = (end) => go({ window: end === series.windows.at(-1).end ? null : end }); // the latest moves on
  const view = series && viewOf({ ...series, trimmed: store.trimmed }, window, choose);
  const pick = (id) => go({ store: id, window: null });
  const more = () => {
    live.listed += 500;
    poll();
  };
  return frame({
    kind: "live",
    job: DATA.job,
    status: statusPill(),
    view,
    picker: {
      current: store ?? { name: address.store ?? DATA.job.name, missing: true },
      stores: news?.stores ?? [],
      matching: news?.matching,
      total: news?.total ?? 0,
      note: news?.loading ? "Quieter stores are still being read." : news?.overflowed && "The quietest stores are left out, for lack of room.",
      search: poll,
      more,
      pick,
    },
    notices: news ? [
      live.unreachable && "The worker cannot be reached, so these figures may be out of date.",
      news.problem,
      ...news.worker.waits,
      ...(view ? viewNotices(view, news) : [empty(whyNoFigures(news))]),
    ] : [],
    below: news && [
      news.loading && news.unread > 0 && h("p.hint.loading", `Reading older results: ${whole(news.unread)} records to go.`),
      operationsCard(news),
    ],
  });
}

async function poll() {
  clearTimeout(live.timer);
  if (document.hidden) return;
  const turn = ++live.turn;
  const asked = { store: address.store, window: address.window, search: looks.storeSearch, listed: live.listed, version: live.store?.version };
  const query = new URLSearchParams(Object.entries(asked).filter(([, value]) => value != null));
  const news = await fetch(`data?${query}`, { signal: AbortSignal.timeout(10000) }).then((response) => response.json()).catch(() => null);
  await pressEnded;
  if (turn !== live.turn) return;
  live.timer = setTimeout(poll, news?.loading && !news.store && !news.problem ? LOADING_POLL_MS : POLL_MS);
  live.unreachable = !news;
  if (news) {
    DATA.job = news.job; // the worker may have been restarted with other settings
    Object.assign(live, { news, store: news.store ?? null, series: news.store ? live.series : null });
    if (news.series) live.series = unpackSeries(news.series, news.series.items, DATA.job);
  }
  if (live.store && !address.store) go({ store: live.store.id }, { replace: true });
  else redraw();
}

// Another store's figures go at once, so that they are never seen under this one's address.
function addressChanged() {
  const isOtherStore = address.store !== live.store?.id;
  if (isOtherStore) Object.assign(live, { store: null, series: null, news: live.news && { ...live.news, loading: true, unread: 0 } });
  redraw();
  if (isOtherStore || address.window != null) poll();
}

document.addEventListener("visibilitychange", poll);
addressChanged();
