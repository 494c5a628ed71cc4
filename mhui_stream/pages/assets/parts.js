// Small parts that every card uses.

const NAMED_ITEMS = 6;

const pill = (text, tone) => h("span.pill", { class: tone }, text);
const hint = (...text) => h("p.hint", text);
const notice = (...text) => h("p.notice", text);
const empty = (...text) => h("p.empty", text);
const meter = (share, tone) => h("span.meter", { class: tone }, h("i", { style: `width: ${100 * Math.max(0, Math.min(1, share || 0))}%` }));
const link = (text, onclick) => h("button.link", { onclick }, text);

function card(name, title, subtitle, ...body) {
  return h(`section.card.${name}`, { "aria-label": title }, h("header", h("h2", title), subtitle && hint(subtitle)), body);
}

function tile(label, value, detail, tone) {
  return h("div.tile", { class: tone, key: label }, h("h3", label), h("strong", value), hint(detail));
}

function bundleName({ items }) {
  const names = items.slice(0, NAMED_ITEMS).map(({ code, name }) => h("bdi", { title: code !== name && code }, name));
  if (items.length > NAMED_ITEMS) names.push(h("em", `${whole(items.length - NAMED_ITEMS)} more`));
  return h("span.name", names.map((name, index) => [index > 0 && h("i", " + "), name]));
}

const bundleText = ({ items }) => items.map(({ name }) => name).join(" + ");

// Attributes that make an element work as a button, while its text can still be selected.
function pressable(action) {
  return {
    role: "button",
    tabindex: 0,
    onclick: (event) => (getSelection().isCollapsed || !event.currentTarget.contains(getSelection().anchorNode)) && action(),
    onkeydown: (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      action();
    },
  };
}

// A bundle's row, which pins it when pressed and lights its line when pointed at.
function bundleRow(view, { key, items }, ...cells) {
  const isPinned = key === view.pinned;
  return h("div.row", {
    key,
    ...pressable(() => go({ item: isPinned ? [] : items.map(({ code }) => code) })),
    "aria-pressed": String(isPinned),
    onpointerenter: (event) => event.pointerType === "mouse" && look({ lit: key }),
    onpointerleave: () => looks.lit === key && look({ lit: null }),
  }, cells);
}

// The first few of `entries`, and a button that opens more. `cut` counts those that the page lacks.
function opening(name, entries, usual, describe, cut = 0) {
  const few = entries.length === usual + 1 ? entries.length : usual; // the button would take the last one's room
  const count = looks.opened.get(name) ?? few;
  const hidden = entries.length - count;
  const resize = (to) => () => look({ opened: looks.opened.set(name, to) });
  return [
    entries.slice(0, count).map(describe),
    entries.length > few && h("button.more", { class: hidden <= 0 && "fewer", onclick: resize(hidden > 0 ? count + 100 : few) },
      hidden > 0 ? `and ${whole(hidden)} more` : "Show fewer"),
    cut > 0 && hint(`${whole(cut)} more are not on this page, which keeps the best ${DATA.top} of a list. The results have them all.`),
  ];
}
