// The only way in which anything reaches the page: strings become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

/** `name` is a tag with classes, as in "p.quiet". Properties that start with "--" are CSS variables. */
export function element(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const drawn = tag === "svg" || tag === "path";
  const made = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  made.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("--")) made.style.setProperty(key, value);
    else made.setAttribute(key, value);
  }
  made.append(...children);
  return made;
}

/** Leaves equal children alone, which keeps a selection, the focus and a screen reader's place. */
export function fill(parent, ...children) {
  const old = [...parent.childNodes];
  if (old.length !== children.length) return parent.replaceChildren(...children);
  children.forEach((child, at) => child.isEqualNode(old[at]) || old[at].replaceWith(child));
}

export const empty = (text) => element("p.empty", {}, text);
export const quiet = (...children) => element("span.quiet", {}, ...children);
export const bar = (share) => element("div.bar", { "--share": `${100 * share}%` });
