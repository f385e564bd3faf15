// Small things that the other scripts share.

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * Shows a notice with this text, or hides it if there is none.
 * @param {Element | null} notice
 * @param {string} text
 */
export function say(notice, text) {
  if (notice && notice.textContent !== text) notice.textContent = text;
  notice?.toggleAttribute("hidden", text === "");
}

/** @param {number} ms */
export function sleep(ms) {
  return new Promise((resume) => setTimeout(resume, ms));
}
