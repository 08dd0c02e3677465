// Building and updating elements. A string only ever becomes a text node or an attribute's value, never markup.

const nodes = (children) => children.flat(Infinity).filter((child) => child !== false && child != null && child !== '');

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith('on')) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : value);
  }
  element.append(...nodes(children));
  return element;
}

// h makes an element from a tag with classes, as in 'p.muted'. Children that are false, empty or missing are left out.
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split('.');
  return fill(document.createElement(tag), { class: classes.join(' ') || null, ...attributes }, children);
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

// patch gives parent these children by changing what differs, so that focus, selection and scrolling survive. An
// element with a data-key is only ever updated from one with the same key: one thing's button never becomes another's.
export function patch(parent, ...children) {
  const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = nodes(children).map((child) => {
    const next = child instanceof Node ? child : new Text(child);
    const old = spare.get(identity(next))?.shift();
    return old ? update(old, next) : next;
  });
  place(parent, wanted);
}

// place makes these very nodes the children of parent, and leaves alone those that are in order already.
export function place(parent, wanted) {
  const kept = new Set(wanted), focused = document.activeElement;
  for (const old of [...parent.childNodes]) if (!kept.has(old)) old.remove();
  let at = parent.firstChild;
  for (const node of wanted) {
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
  }
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true }); // a move loses it
}

function update(old, next) {
  if (old instanceof Text) {
    if (old.data !== next.data) old.data = next.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = next.onclick;
  patch(old, [...next.childNodes]);
  return old;
}
