// Keeps what the server has sent, shows the list or a run, and says when that is out of date.
import { refreshCard, setQuestions } from "./card.js";
import { byId, clock, setText } from "./dom.js";
import { follow, isStale, link } from "./link.js";
import { ListPage } from "./list.js";
import { RunPage } from "./run.js";

const TICK_MS = 100;
const FIRST_ANSWER_MS = 2000;
const WRONG_LINK =
  "This link is not valid. Each “paddock watch” prints a new one; open all of it, with the part after “#”.";

/** @type {any} */
let view = {};
/** @type {ListPage | RunPage | undefined} */
let page;
/** @type {{word: string, tone: string} | undefined} */
let state;

/** @type {(colour: string) => string} */
const iconOf = (colour) =>
  `data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 2 2'><circle cx='1' cy='1' r='.9' fill='${colour}'/></svg>`;

/** @returns {string} */
function whyStale() {
  if (link.isRefused) return WRONG_LINK;
  if (!link.heard)
    return performance.now() > FIRST_ANSWER_MS ? "The console's server does not answer. Trying again…" : "";
  if (isStale()) return `Not connected. This page shows how things stood at ${clock(link.heard)}. Trying again…`;
  return view.is_silent ? "The run's supervisor does not answer, so this may be out of date." : "";
}

/** @returns {void} */
function showState() {
  const stale = whyStale();
  const problem = view.problem ? `${view.problem[0].toUpperCase()}${view.problem.slice(1)}.` : "";
  const unknown = link.isRefused ? "wrong link" : stale || problem ? "unknown" : "connecting";
  // A run that has ended stays so.
  const { word, tone } = state && (view.ending || !(stale || problem)) ? state : { word: unknown, tone: "" };
  const waiting = stale ? 0 : (view.cards?.length ?? 0);
  for (const [id, text] of Object.entries({ stale, problem })) {
    setText(byId(id), text);
    byId(id).hidden = !text;
  }
  setText(byId("state"), word);
  byId("state").className = `badge ${tone}`;
  document.body.classList.toggle("stale", !!(stale || problem) && !view.ending);
  const title = `${waiting ? `(${waiting}) ` : ""}${link.run ? `${link.run}: ${word} · ` : ""}Paddock`;
  const icon = iconOf(waiting ? "darkorange" : "gray");
  if (document.title !== title) document.title = title;
  if (byId("icon").getAttribute("href") !== icon) byId("icon").setAttribute("href", icon);
  refreshCard({ isStale: !!(stale || problem) });
}

/** @type {(update: any) => void} */
function take(update) {
  if (update.hello) {
    page?.close();
    page = link.run ? new RunPage(update.hello) : new ListPage(update.hello);
    view = {};
    return;
  }
  Object.assign(view, update);
  if (update.cards) setQuestions(update.cards);
  if (link.isOpen || view.now) state = page?.show(view, update) ?? state;
  showState();
}

// Each address is a page of its own, so that leaving one ends its connection and its control.
addEventListener("hashchange", () => location.reload());
setInterval(showState, TICK_MS);
follow(take);
