// Whatever comes from a run is set as text, never as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(parent: Element, ...children: Child[]) => void} */
export function fill(parent, ...children) {
  parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {Child[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return element;
}

/**
 * Leaves the same text alone, so that a selection stays, and a screen reader does not repeat it.
 * @type {(element: Element, text: string) => void}
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {(word: string, tone: string) => HTMLElement} */
export const badge = (word, tone) => make("span", { className: `badge ${tone}` }, word);

/** @type {(...children: Child[]) => HTMLElement} */
export const quiet = (...children) => make("span", { className: "quiet" }, ...children);

const TIME = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** @type {(milliseconds: number) => string} */
export const clock = (milliseconds) => TIME.format(milliseconds);

/** @type {(milliseconds: number) => string} */
export const moment = (milliseconds) =>
  (new Date(milliseconds).toDateString() === new Date().toDateString() ? TIME : DATE).format(milliseconds);

/** @type {(number: number, noun: string) => string} */
export const count = (number, noun) => `${number.toLocaleString("en-GB")} ${noun}${number === 1 ? "" : "s"}`;

/**
 * Keeps a box at its end when it is resized, unless the viewer has scrolled up. Returns a function
 * that does the same, for after something has been added.
 * @type {(box: HTMLElement) => () => void}
 */
export function keepAtEnd(box) {
  let isAtEnd = true;
  let lastTop = 0;
  const follow = () => void (isAtEnd && (box.scrollTop = box.scrollHeight));
  box.addEventListener("scroll", () => {
    const isNearEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 30;
    isAtEnd = isNearEnd || (isAtEnd && box.scrollTop >= lastTop);
    lastTop = box.scrollTop;
  });
  new ResizeObserver(follow).observe(box);
  return follow;
}

const NOTICE_MS = 8000;
let noticeTimer = 0;

/** @type {(text: string) => void} */
export function notify(text) {
  byId("notice").textContent = text.charAt(0).toUpperCase() + text.slice(1);
  clearTimeout(noticeTimer);
  noticeTimer = window.setTimeout(() => (byId("notice").textContent = ""), NOTICE_MS);
}

/**
 * Gives `parent` these children, and moves as few as it can, since a move takes the focus away.
 * @type {(parent: Element, children: Element[]) => void}
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const old of [...parent.children]) if (!wanted.has(old)) old.remove();
  let next = parent.firstElementChild;
  for (const child of children)
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
}
