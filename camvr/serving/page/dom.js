export const byId = id => document.getElementById(id);

// Strings among the children become text nodes, so nothing is ever read as markup.
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

// Replaces a list's items, and gives the keyboard's focus back to the button with the same name.
export function refill(list, items) {
  const name = list.contains(document.activeElement) && document.activeElement.name;
  list.replaceChildren(...items);
  if (name) list.querySelector(`[name="${name}"]`)?.focus();
}
