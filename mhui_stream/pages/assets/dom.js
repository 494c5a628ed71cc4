// A page is described afresh at each change, and `patch` brings the document in line with the description.
// What has not changed stays the same node, so focus, selection, hover and scrolling survive a refresh.
// Data only ever becomes text nodes and attribute values, so markup in a name stays text.

const SVG_TAGS = new Set(["svg", "path"]);

// h("p.hint.warn", {title}, "text"). The attributes are optional; children may be nested lists, or falsy.
function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const given = rest[0]?.constructor === Object && !rest[0].isElement ? rest.shift() : {};
  const attributes = { ...given, class: [...classes, given.class].filter(Boolean).join(" ") || null };
  const children = rest.flat(Infinity).filter((child) => child || child === 0);
  return { isElement: true, tag, attributes, children, kind: `${name} ${given.key ?? ""}` };
}

function patch(parent, children) {
  const spare = new Map([...parent.childNodes].map((node) => [node.identity, node]));
  const counts = new Map();
  const nodes = children.map((child) => {
    const kind = child.kind ?? "text";
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    const identity = `${kind} ${counts.get(kind)}`;
    const node = spare.get(identity) ?? Object.assign(createNode(child), { identity });
    spare.delete(identity);
    if (child.isElement) updateElement(node, child);
    else if (node.data !== String(child)) node.data = child;
    return node;
  });
  for (const node of spare.values()) node.remove();
  nodes.forEach((node, index) => parent.childNodes[index] === node || parent.insertBefore(node, parent.childNodes[index] ?? null));
}

function createNode({ tag }) {
  if (!tag) return document.createTextNode("");
  return SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

function updateElement(node, { attributes, children }) {
  patch(node, children);
  for (const name of Object.keys({ ...node.described, ...attributes })) {
    const value = attributes[name];
    if (name === "key") continue;
    if (name.startsWith("on")) node[name] = value ?? null;
    else if (name === "style") node.style.cssText = value ?? ""; // the page's policy forbids the attribute
    else if (name === "value") node.value === value || (node.value = value);
    else if (value == null || value === false) node.removeAttribute(name);
    else if (value !== node.described?.[name]) node.setAttribute(name, value);
  }
  node.described = attributes;
}

const root = document.body.appendChild(document.createElement("div"));

// Each page defines `describePage`. A node that is moved loses focus and selection, so they are put back.
function redraw() {
  const focused = document.activeElement;
  const selection = getSelection();
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = selection;
  patch(root, [describePage()]);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (!isCollapsed && anchorNode.isConnected && focusNode.isConnected) {
    const within = (node, offset) => [node, Math.min(offset, node.length ?? node.childNodes.length)];
    selection.setBaseAndExtent(...within(anchorNode, anchorOffset), ...within(focusNode, focusOffset));
  }
}

// News waits while a button is down, so that a click lands on what was pressed.
let pressEnded = Promise.resolve();
addEventListener("pointerdown", () => {
  pressEnded = new Promise((resolve) => {
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => setTimeout(resolve, 50), { once: true });
    setTimeout(resolve, 10000); // a context menu keeps the release to itself
  });
});
