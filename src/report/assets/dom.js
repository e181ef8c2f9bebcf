// Building the page. Text only ever goes in as text nodes, never as markup.

/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  for (const child of children) node.append(child);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function html(tag, attributes = {}, children = []) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function svg(tag, attributes = {}, children = []) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * An element that the template has.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 */
export function find(selector, type) {
  const found = document.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${selector}`);
}

/**
 * Wires up what every page has, and returns the page's data.
 * @returns {unknown}
 */
export function openPage() {
  for (const button of document.querySelectorAll("button[data-copy]")) {
    const code = button.previousElementSibling;
    // Browsers offer the clipboard only to secure pages. One click still selects the whole command.
    if (!code || !navigator.clipboard) continue;
    const say = (/** @type {string} */ text) => () => (button.textContent = text);
    button.removeAttribute("hidden");
    button.addEventListener("click", () => {
      navigator.clipboard.writeText(code.textContent ?? "").then(say("Copied"), say("Select it to copy"));
    });
    button.addEventListener("blur", say("Copy"));
  }
  return JSON.parse(find("#data", HTMLScriptElement).text);
}
