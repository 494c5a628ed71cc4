// Building blocks of both pages. Data only ever becomes text nodes, so markup in a name stays text.

const DATA = JSON.parse(document.getElementById("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") for (const entry of Object.entries(value)) node.style.setProperty(...entry);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  return show(node, children);
}

function show(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function formatter(options) {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(value) ? format.format(value) : "–");
}

const whole = formatter({ maximumFractionDigits: 0 });
const tenths = formatter({ maximumFractionDigits: 1 });
const hundredths = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const significant = formatter({ maximumSignificantDigits: 3 });
const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
const wholePercent = formatter({ style: "percent" });
const smallPercent = formatter({ style: "percent", maximumSignificantDigits: 1 });
const percent = (share) => (share > 0 && share < 0.01 ? smallPercent(share) : wholePercent(share));
const amount = (value) => (value && Math.abs(value) < 0.1 ? significant(value) : hundredths(value));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const ratio = (part, base) => (base > 0 ? part / base : null);

function moment(time, timeZone, options = { dateStyle: "medium", timeStyle: "short" }) {
  try {
    return new Date(time).toLocaleString("en-GB", { ...options, timeZone });
  } catch {
    // A zone that this browser does not know.
    return `${new Date(time).toLocaleString("en-GB", { ...options, timeZone: "UTC" })} UTC`;
  }
}

const pill = (text, tone = "") => html("span", { class: `pill ${tone}` }, text);
const hint = (...text) => html("p", { class: "hint" }, text);

function masthead(kind, job, aside) {
  return html("header", {},
    html("div", {},
      html("p", { class: "brand" }, "mhui-stream", html("span", {}, ` · ${kind}`)),
      html("h1", {}, job.name),
      hint(job.window, html("code", {}, job.conditions))),
    aside);
}

function tile(label, value, detail, tone = "") {
  return html("div", { class: `tile ${tone}` }, html("h2", {}, label), html("strong", {}, value), hint(detail));
}

function card(title, aside, ...body) {
  return html("section", { class: "card" }, html("div", { class: "head" }, html("h2", {}, title), aside), body);
}

// Each column is [title, class, explanation]; the class goes on its cells too.
function table(columns, rows) {
  const header = columns.map(([title, kind, help]) => html("th", { class: kind, title: help, scope: "col" }, title));
  const body = rows.map(({ cells, ...attributes }) =>
    html("tr", attributes, cells.map((cell, index) => html("td", { class: columns[index][1] }, cell))));
  return html("div", { class: "scroll" },
    html("table", {}, html("thead", {}, html("tr", {}, header)), html("tbody", {}, body)));
}

function meter(share, tone = "") {
  const width = `${100 * Math.max(0, Math.min(1, share || 0))}%`;
  return html("span", { class: `meter ${tone}` }, html("i", { style: { width } }));
}

// Redraws part of a page without taking the keyboard's focus away from a control that has an id.
function keepingFocus(redraw) {
  const id = document.activeElement?.id;
  redraw();
  if (id) document.getElementById(id)?.focus({ preventScroll: true });
}
