// Every string that reaches the page passes through here, and becomes a text node.

export const byId = (id) => document.getElementById(id);

/** Spells out the characters with which an agent could hide or reorder what an operator reads. */
const visible = (text) => String(text).replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);

/** Makes an element from a name such as "p.note". Children that are false or absent are left out. */
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...children.flat().filter(Boolean).map((child) => (child instanceof Node ? child : visible(child))));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Leaves unchanged text alone, so that it can be selected and is not announced again. */
export function setText(element, text) {
  if (element.textContent !== visible(text)) element.textContent = visible(text);
}

export function duration(ns) {
  const [unit, size] = ns < 999.5e3 ? ["µs", 1e3] : ns < 999.5e6 ? ["ms", 1e6] : ["s", 1e9];
  return `${(ns / size).toFixed(ns < 9.95 * size ? 1 : 0)} ${unit}`;
}

export const count = (n) => n.toLocaleString("en");

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
