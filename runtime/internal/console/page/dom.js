// Every string that reaches the page passes through here, and becomes a text node.

export const byId = (id) => document.getElementById(id);

const UNSEEN = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
const SHORT_FORMS = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
const spell = (character) => SHORT_FORMS[character] ?? character.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");

/** Spells out the characters with which an agent could hide, forge or reorder what an operator reads, as Go's package printable does. */
export const visible = (text) => String(text).replace(UNSEEN, spell);

const nodes = (children) => children.flat().filter(Boolean).map((child) => (child instanceof Node ? child : new Text(visible(child))));

/** Makes an element from a name such as "p.note". Children that are false or absent are left out. */
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...nodes(children));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...nodes(children));
  return element;
}

/** Leaves unchanged text alone, so that it can be selected and is not announced again. */
export function setText(element, text) {
  if (element.textContent !== visible(text)) element.textContent = visible(text);
}

/** Tells an element from its like, for setChildren. */
export function keyed(key, element) {
  element.dataset.key = visible(key);
  return element;
}

const alike = (a, b) => a.nodeName === b.nodeName && a.className === b.className && a.dataset?.key === b.dataset?.key;

/** Like replaceChildren, but keeps each node that has not changed, and with it a selection. Listeners and attributes but style are not carried over. */
export function setChildren(parent, children) {
  const old = [...parent.childNodes];
  for (const child of children) {
    const at = old.findIndex((node) => alike(node, child));
    if (at < 0) {
      parent.insertBefore(child, old[0] ?? null);
      continue;
    }
    old.splice(0, at).forEach((node) => node.remove());
    const kept = old.shift();
    if (kept.nodeValue !== child.nodeValue) kept.nodeValue = child.nodeValue;
    if (kept.style?.cssText !== child.style?.cssText) kept.style.cssText = child.style.cssText;
    setChildren(kept, [...child.childNodes]);
  }
  old.forEach((node) => node.remove());
}

export function duration(ns) {
  const [unit, size] = ns < 999.5e3 ? ["µs", 1e3] : ns < 999.5e6 ? ["ms", 1e6] : ["s", 1e9];
  return `${(ns / size).toFixed(ns < 9.95 * size ? 1 : 0)} ${unit}`;
}

export const count = (n) => n.toLocaleString("en");

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
