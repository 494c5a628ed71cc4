// What surrounds the cards: the bar that stays in view, the store picker, and what to know of a window.

// A key's topic and partition are there to tell it from another, and stay in the background.
function storeName(name) {
  const [key, place] = name.split(/(?= \([\w.-]+\/\d+\)$)/);
  return h("span", h("bdi", key), place && h("small.place", place));
}

// stores are {id, name, gross}; `matching` counts those that fit the search, listed or not.
function storePicker({ current, stores, matching, total, note, search, more, pick }) {
  const name = h("h1", storeName(current.name));
  if (total < (current.missing ? 1 : 2)) return h("div.store", name);
  const choose = (id) => {
    look({ picking: false });
    document.querySelector(".store > button").focus();
    pick(id);
  };
  const toggle = () => {
    look({ picking: !looks.picking });
    document.querySelector(".stores input")?.focus();
  };
  return h("div.store", name,
    h("button.control", { "aria-expanded": String(looks.picking), onclick: toggle }, `Change store (${whole(total)})`),
    looks.picking && h("nav.stores", { "aria-label": "Stores" },
      h("input", {
        type: "search",
        placeholder: "Find a store",
        "aria-label": "Find a store",
        value: looks.storeSearch,
        oninput: (event) => {
          look({ storeSearch: event.target.value });
          search?.();
        },
      }),
      h("div",
        stores.map(({ id, name, gross }) => h("button", { key: id, "aria-current": id === current.id && "true", onclick: () => choose(id) },
          storeName(name), gross != null && h("small", { title: "Sales in its latest window" }, compact(gross)))),
        matching > stores.length && h("button.more", { onclick: more }, `and ${whole(matching - stores.length)} more`),
        !matching && hint("No store matches."),
        note && hint(note))));
}

function windowStepper(view) {
  const { windows, window, names } = view;
  const index = windows.indexOf(window);
  const step = (label, arrow, to) => windows.length > 1 &&
    h("button", { "aria-label": label, "aria-disabled": String(!to), onclick: () => to && view.choose(to.end) }, arrow);
  return h("div.stepper",
    step("Earlier window", "‹", windows[index - 1]),
    h("b.window", names.span(window.start, window.end)),
    step("Later window", "›", windows[index + 1]));
}

function windowFacts(view) {
  const { window } = view;
  const marks = [
    !window.final && pill("still open", "warn"),
    !window.full && pill("sales start part-way", "warn"),
    view.lastSale != null && window.kind === "time" && view.lastSale < window.end && pill(`data ends ${moment(view.lastSale, view.job.timezone)}`, "warn"),
    window.gap && pill("sales missing", "bad"),
  ];
  return [
    h("p.facts", marks, h("span", sentence(
      counted(window.transactions, "transaction"),
      view.question.measure !== "weighted_support" && `${amount(window.gross_utility)} in sales`,
      window.late > 0 && `${whole(window.late)} came late`))),
    window.gap && notice(DATA.gap),
    window.advice && notice(`Incomplete: ${window.advice}`),
  ];
}

// `view` is null when there are no figures to show. `below` are a page's own cards.
function frame({ kind, job, status, picker, controls, notices, view, below }) {
  const [pinned, movers] = view ? [pinnedCard(view), moversCard(view)] : [];
  const productSearch = h("input.find", {
    type: "search",
    placeholder: "Find a product",
    "aria-label": "Find a product",
    value: address.find,
    oninput: (event) => go({ find: event.target.value }, { replace: Boolean(address.find) }),
  });
  return h("div.page", { class: pinned && "has-pinned" },
    h("div.masthead", h("p.brand", "mhui-stream", h("span", ` · ${job.name} · ${kind}`)), status),
    h("div.bar", h("div", storePicker(picker), controls, view && windowStepper(view))),
    h("main",
      h("div.lead", h("div", notices.filter(Boolean).map((text) => (text.isElement ? text : notice(text))), view && windowFacts(view)), view && productSearch),
      h("div.columns", { class: (pinned || movers) && "beside" },
        view && bundlesCard(view),
        (pinned || movers) && h("aside", pinned, movers),
        h("div.below", view && periodCard(view), below)),
      h("footer", hint(job.window), h("code", view ? view.question.conditions ?? "This result does not say what its conditions were." : job.conditions))));
}

addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  if (looks.picking) {
    look({ picking: false });
    document.querySelector(".store > button").focus();
  } else if (address.item.length && event.target.type !== "search") go({ item: [] });
});
addEventListener("click", (event) => {
  const inPicker = event.composedPath().some((node) => node.classList?.contains("store"));
  if (looks.picking && !inPicker) look({ picking: false });
});
