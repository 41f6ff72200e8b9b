// Whatever comes from the run is set as text, never as markup.
const token = location.hash.slice(1);
const MAX_EVENTS = 300;
let takenOver = false;

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(path: string, body?: BodyInit) => Promise<Response>} */
const post = (path, body) => fetch(path, { method: "POST", headers: { "X-Token": token }, body });

/** @type {(tag: string, properties: object, ...children: (Node | string)[]) => HTMLElement} */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {(event: any) => string} */
function describe(event) {
  if (event.type === "exec") return event.arguments.join(" ");
  if (event.type === "api_call") return `${event.status} ${event.refused ?? event.model ?? event.path}`;
  if (event.type === "decision") return `${event.approved ? "approved" : "refused"} by ${event.by}`;
  return event.host ?? event.summary ?? event.detail ?? event.path ?? event.by ?? "";
}

/** @type {(event: any) => void} */
function showEvent(event) {
  const text = describe(event).replace(/\p{C}/gu, "\ufffd");
  const time = new Date(event.time).toLocaleTimeString("en-GB");
  byId("events").prepend(make("li", { title: text }, `${time} `, make("b", {}, event.type), ` ${text}`));
  byId("events").children[MAX_EVENTS]?.remove();
  if (event.type === "blocked" && !event.background)
    byId("blocked").append(make("li", {}, `${event.host} (${event.why})`));
  if (event.type === "end") showState(`ended: ${event.reason}`, false);
}

/** @type {(text: string, live: boolean) => void} */
function showState(text, live) {
  Object.assign(byId("state"), { textContent: text, className: live ? "live" : "" });
  for (const id of ["stop", "take"]) byId(id).toggleAttribute("disabled", !live);
  if (!live) byId("approvals").replaceChildren();
}

/** @type {(status: any) => void} */
function showMeters({ memory, left_ms, api, profile: { limits, budget } }) {
  /** @type {[string, number, number | undefined, (value: number) => string][]} */
  const meters = [
    ["Memory", memory, limits.memory, (bytes) => `${Math.round(bytes / 2 ** 20)} MB`],
    ["Time", limits.time - left_ms / 1000, limits.time, (seconds) => `${Math.round(seconds)} s`],
    ["Turns", api.turns, budget?.turns, String],
    ["Cost", api.usd, budget?.usd, (usd) => `$${usd.toFixed(2)}`],
  ];
  const cells = meters.map(([name, value, max, format]) => {
    const text = max ? `${format(value)} of ${format(max)}` : format(value);
    const bar = make("meter", { max: max || 1, value: max ? value : 0, ariaLabel: name });
    return make("div", {}, make("h2", {}, name), text, bar);
  });
  byId("meters").replaceChildren(...cells);
}

/** @type {(item: any) => HTMLElement} */
function makeQuestion({ id, kind, summary }) {
  const approve = make("button", { className: "yes", onclick: () => post(`approve/${id}`) }, "Approve");
  const deny = make("button", { onclick: () => post(`deny/${id}`) }, "Deny");
  const heading = make("h2", {}, `Waiting: ${kind.replace("_", " ")}`);
  return make("article", { id }, heading, make("p", {}, summary), approve, deny);
}

/**
 * One at a time, so that no button moves under the pointer.
 * @type {(open: any[]) => void}
 */
function showQuestions([first]) {
  if (first?.id === byId("approvals").firstElementChild?.id) return;
  byId("approvals").replaceChildren(...(first ? [makeQuestion(first)] : []));
}

/**
 * The frame has no network, so this page carries its bytes.
 * @type {(frame: Window) => Promise<void>}
 */
async function carryScreen(frame) {
  const name = crypto.randomUUID();
  const response = await post(`screen/${name}`);
  if (!response.ok || !response.body) {
    byId("view").replaceChildren("The screen cannot be shown. It needs x11vnc and noVNC.");
    return;
  }
  /** @type {Promise<unknown>} */
  let sent = Promise.resolve();
  addEventListener("message", ({ source, data }) => {
    if (source === frame && data instanceof Uint8Array)
      sent = sent.then(() => post(`input/${name}`, new Blob([data.slice()])));
  });
  const reader = response.body.getReader();
  for (let piece; !(piece = await reader.read()).done; ) frame.postMessage(piece.value, "*");
}

/** @returns {void} */
function showScreen() {
  const frame = document.createElement("iframe");
  Object.assign(frame, { title: "The run's screen", sandbox: "allow-scripts", src: "screen.html" });
  frame.onload = () => frame.contentWindow && carryScreen(frame.contentWindow).catch(() => {});
  byId("view").replaceChildren(frame);
}

/** @type {(status: any) => void} */
function showStatus(status) {
  takenOver = status.taken_over;
  document.title = `Paddock ${status.id}`;
  byId("run").textContent = status.id;
  byId("command").textContent = status.command.join(" ");
  byId("take").textContent = takenOver ? "Give back" : "Take over";
  byId("view").className = takenOver ? "taken" : "";
  showState(status.paused ? "paused" : takenOver ? "you are in control" : "running", true);
  showMeters(status);
  showQuestions(status.approvals);
  if (status.profile.display && byId("no-screen")) showScreen();
  document.querySelector("iframe")?.contentWindow?.postMessage({ takenOver }, "*");
}

/** @type {(offset: number) => Promise<void>} */
async function follow(offset) {
  const response = await post(`state/${offset}`).catch(() => null);
  if (!response?.ok) return showState(response ? "the link is wrong" : "not connected", false);
  const state = await response.json();
  if (state.status) showStatus(state.status);
  state.events.forEach(showEvent);
  if (state.events.at(-1)?.type !== "end") setTimeout(follow, 300, state.offset);
}

byId("stop").onclick = () => post("stop");
byId("take").onclick = () => post(takenOver ? "give" : "take");
follow(0);
