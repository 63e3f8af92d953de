export const $ = (id) => document.getElementById(id);

// Strings among the children become text nodes, so nothing from a dataset is ever read as HTML.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function say(id, text) {
  $(id).textContent = text;
  $(id).hidden = !text;
}
