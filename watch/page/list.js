// The list of runs, and the emergency stop.
import { countdown, showCard } from "./card.js";
import { arrange, badge, byId, count, make, moment, notify, quiet, setText } from "./dom.js";
import { act, addressOf } from "./link.js";

const filter = /** @type {HTMLInputElement} */ (byId("filter"));

/** @type {(section: string, selector: string) => HTMLElement} */
const partOf = (section, selector) => /** @type {HTMLElement} */ (byId(section).querySelector(selector));

/** @type {(run: any) => HTMLElement} */
function runItem({ name, state, command, labels, profile, started, ended, took }) {
  const when = quiet(ended ? `${moment(ended)}, after ${took}` : `since ${moment(started)}`);
  const what = make("span", { className: "what" }, quiet([profile, labels].filter(Boolean).join(" "), " "), command);
  return make(
    "li",
    {},
    make("a", { href: addressOf(name) }, make("b", {}, name), badge(state.word, state.tone), what, when),
  );
}

/** @type {(question: any) => HTMLElement} */
function questionItem(question) {
  const parts = [make("b", {}, question.run), badge(question.kind.replace("_", " "), "warn")];
  const what = make("span", { className: "what" }, question.line);
  return make("li", {}, make("button", { onclick: () => showCard(question, true) }, ...parts, what, quiet()));
}

/** @type {(isSubmitter: boolean) => void} */
function offerEmergencyStop(isSubmitter) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  setText(byId("confirm-title"), isSubmitter ? "Kill all your jobs now?" : "Kill every run now?");
  Object.assign(byId("kill"), { hidden: false, onclick: () => dialog.showModal() });
  byId("spare").onclick = () => dialog.close();
  byId("kill-now").onclick = () => {
    dialog.close();
    notify("Killing the runs…");
    void act("kill", "The runs have ended.");
  };
}

export class ListPage {
  /** @param {{is_submitter: boolean}} hello */
  constructor({ is_submitter }) {
    /**
     * Each section's items, by their data, so that one which has not changed is left alone.
     * @type {Record<string, Map<string, HTMLElement>>}
     */
    this.items = {};
    /** @type {any} */
    this.view = {};
    setText(byId("name"), is_submitter ? "Paddock: your jobs" : "Paddock");
    offerEmergencyStop(is_submitter);
    filter.oninput = () => this.showRuns();
    filter.onkeydown = ({ key }) =>
      void (key === "Enter" && filter.value.trim() && location.assign(addressOf(filter.value.trim())));
  }

  /** @type {(section: string, entries: any[], makeItem: (entry: any) => HTMLElement) => HTMLElement[]} */
  showItems(section, entries, makeItem) {
    const items = new Map();
    for (const entry of entries) {
      const key = JSON.stringify(entry);
      items.set(key, this.items[section]?.get(key) ?? makeItem(entry));
    }
    this.items[section] = items;
    arrange(partOf(section, "ul"), [...items.values()]);
    return [...items.values()];
  }

  /** @returns {void} */
  showRuns() {
    const { running, recent, damaged } = this.view;
    const words = filter.value.toLowerCase().split(/\s+/);
    /** @type {(run: any) => boolean} */
    const matches = ({ name, state, command, labels, profile }) => {
      const text = [name, state.word, command, labels, profile].join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    };
    this.showItems("running", running.filter(matches), runItem);
    this.showItems("recent", (recent ?? []).filter(matches), runItem);
    setText(partOf("running", "h2"), `Running (${running.length})`);
    const scope = recent ? "The newest 200 are listed. Enter an id above to open any other." : "Searching the records…";
    setText(partOf("recent", "p"), damaged ? `${scope} Left out: ${count(damaged, "damaged record")}.` : scope);
  }

  /** @type {(view: any, update: any) => {word: string, tone: string} | undefined} */
  show(view, update) {
    const { cards, running } = (this.view = view);
    if (!running) return undefined;
    byId("list").hidden = false;
    if (update.running || update.recent || update.damaged) this.showRuns();
    byId("waiting").hidden = !cards.length;
    setText(partOf("waiting", "h2"), `Waiting for a person (${cards.length})`);
    this.showItems("waiting", cards, questionItem).forEach((item, index) => {
      const { due } = cards[index];
      setText(/** @type {Element} */ (item.querySelector("button > :last-child")), due ? `${countdown(due)} left` : "");
    });
    return cards.length
      ? { word: `${cards.length} waiting`, tone: "warn" }
      : { word: `${running.length} running`, tone: "live" };
  }

  /** @returns {void} */
  close() {}
}
