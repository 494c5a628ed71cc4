// What is on show lives in the address, so that Back, reload and a pasted link all restore it:
// #store=…&setting=…&window=END&item=…&item=…&find=…

const address = {};

// What is not worth a link: the lists that are open, the bundle under the pointer, and the like.
const looks = { opened: new Map(), lit: null, tip: null, picking: false, storeSearch: "", order: "total" };

function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  const end = query.get("window");
  Object.assign(address, {
    store: query.get("store"),
    setting: query.get("setting"),
    window: /^-?\d{1,15}$/.test(end) ? Number(end) : null,
    item: query.getAll("item"),
    find: query.get("find") ?? "",
  });
}

// Each page defines `addressChanged`.
function go(changes, { replace = false } = {}) {
  const pairs = Object.entries({ ...address, ...changes }).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const hash = `#${new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""))}`;
  if (hash !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"](null, "", hash);
  readAddress();
  addressChanged();
}

function look(changes) {
  Object.assign(looks, changes);
  redraw();
}

readAddress();
addEventListener("popstate", () => {
  readAddress();
  addressChanged();
});
