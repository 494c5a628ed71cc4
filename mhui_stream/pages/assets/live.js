// The worker's page. It asks for news every two seconds, and only while it can be seen.

const POLL_MS = 2000;

const live = { source: null, wanted: new URLSearchParams(location.hash.slice(1)).get("source"), end: null, asked: 0, listed: "" };
const [state, tiles, notices, list, bundlesPane] = ["div", "div", "div", "div", "div"].map((tag) => html(tag));
const search = html("input", { type: "search", placeholder: "Find a source", "aria-label": "Find a source", oninput: () => poll() });
const sidebar = html("nav", { class: "card", hidden: true, "aria-label": "Sources" }, search, list);
tiles.className = "tiles";
bundlesPane.className = "stack";
state.setAttribute("role", "status");
document.body.append(html("main", {}, masthead("live", DATA.job, state), notices, tiles, html("div", { class: "split" }, sidebar, bundlesPane)));

function drawWorker({ worker, problem }) {
  const dead = sum(worker.deadLetters.map(([, count]) => count));
  const causes = worker.deadLetters.slice(0, 3).map(([cause, count]) => `${cause} ${whole(count)}`).join(", ");
  const time = (options) => (worker.streamTime == null ? "–" : moment(worker.streamTime, DATA.job.timezone, options));
  drawState(...(worker.notReady.length ? [worker.notReady[0], "warn"] : ["live", "good"]));
  show(notices, [problem, ...worker.waits].map((text) => text && html("p", { class: "notice" }, text)));
  show(tiles,
    DATA.job.timezone && tile("Stream time", time({ timeStyle: "short" }), time({ dateStyle: "medium" })),
    tile("Records", whole(worker.records), "since this worker started"),
    tile("Lag", whole(worker.lag), `records, on its ${counted(worker.partitions, "partition")}`),
    tile("Dead letters", whole(dead), causes || "none on this worker", dead ? "bad" : ""));
}

function drawState(text, tone) {
  if (state.textContent !== text) show(state, pill(text, `state ${tone}`));
}

function drawSources({ sources, total, matching }) {
  sidebar.hidden = total < 2;
  const listed = JSON.stringify([sources, matching, live.source?.id]);
  if (listed === live.listed) return;
  live.listed = listed;
  const pick = (id) => {
    Object.assign(live, { wanted: id, end: null });
    history.replaceState(null, "", `#${new URLSearchParams({ source: id })}`);
    poll();
  };
  keepingFocus(() => show(list,
    sources.map(({ id, name, gross }) =>
      html("button", { id: `source-${id}`, "aria-current": id === live.source?.id && "true", onclick: () => pick(id) },
        html("bdi", {}, name), html("small", { title: "Gross, in its latest window" }, compact(gross)))),
    matching > sources.length && hint(`The largest ${sources.length} of ${whole(matching)}`),
    !matching && hint("No source matches.")));
}

function drawBundles() {
  if (!live.source) {
    const waiting = "Waiting for the first result. It comes when a window closes, or the worker has caught up.";
    return show(bundlesPane, html("p", { class: "card empty" }, waiting));
  }
  const { windows, bundles } = live.source;
  const pinned = windows.findIndex((each) => each.end === live.end);
  const choose = (index) => {
    live.end = index === windows.length - 1 ? null : windows[index].end; // the latest moves on with the stream
    drawBundles();
  };
  const view = { windows, bundles, job: DATA.job, chosen: pinned < 0 ? windows.length - 1 : pinned, choose };
  keepingFocus(() => show(bundlesPane, windows.length > 1 && historyCard(view, drawBundles), windowCard(view)));
}

async function poll() {
  clearTimeout(live.timer);
  if (document.hidden) return;
  const turn = ++live.asked;
  const query = { source: live.wanted ?? live.source?.id ?? "", search: search.value, version: live.source?.version ?? "" };
  const news = await fetch(`data?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(10000) })
    .then((response) => response.json())
    .catch(() => null);
  if (turn !== live.asked) return;
  live.timer = setTimeout(poll, news && !news.total && turn < 20 ? POLL_MS / 5 : POLL_MS);
  if (!news) return drawState("worker unreachable", "bad");
  live.source = news.source ?? live.source;
  drawWorker(news);
  drawSources(news);
  if (news.source) drawBundles();
}

document.addEventListener("visibilitychange", poll);
drawBundles();
poll();
