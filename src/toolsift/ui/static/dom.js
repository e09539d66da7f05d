// Elements are built, never parsed from text, so whatever a server or a model wrote stays text.

const SVG = new Set(["svg", "path"]);
const HIDDEN = /[\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;
const spelled = (text) => text.replace(HIDDEN, (c) => `<U+${c.codePointAt(0).toString(16).toUpperCase()}>`);

export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else if (value !== false && value != null) node.setAttribute(key, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child instanceof Node ? child : spelled(String(child)));
  }
  return node;
}

// Changes `old` to match `fresh`. A node with the same id stays, and with it the focus, a
// selection, what was typed and whether it is unfolded.
export function patch(old, fresh) {
  const keyed = new Map([...old.children].filter((n) => n.id).map((n) => [n.id, n]));
  const plain = [...old.childNodes].filter((n) => !n.id);
  const wanted = [...fresh.childNodes].map((next) => {
    const kept = next.id ? keyed.get(next.id) : plain.shift();
    if (kept?.nodeName !== next.nodeName) return next;
    if (next.nodeType === Node.TEXT_NODE) {
      if (kept.data !== next.data) kept.data = next.data;
      return kept;
    }
    for (const name of kept.getAttributeNames()) {
      if (name !== "open" && !next.hasAttribute(name)) kept.removeAttribute(name);
    }
    for (const { name, value } of next.attributes) {
      if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
    }
    for (const event of ["onclick", "onchange", "onsubmit", "ontoggle"]) kept[event] = next[event];
    patch(kept, next);
    return kept;
  });
  const staying = new Set(wanted);
  for (const node of [...old.childNodes]) if (!staying.has(node)) node.remove();
  wanted.forEach((node, at) => {
    if (old.childNodes[at] !== node) old.insertBefore(node, old.childNodes[at] ?? null);
  });
}
