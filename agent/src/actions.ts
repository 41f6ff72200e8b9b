// Carries out the model's actions, each after a look at what it would do.
import { OpenAI } from "openai";
import { Frame, Page } from "playwright-core";
import { categoryOf, Concern } from "./confirm";
import { matches } from "./rules";
import { SECRET_MARK, SENSITIVE_FIELDS } from "./screenshot";
import { readSecret, Settings, VIEWPORT } from "./settings";

export type Action = OpenAI.Responses.ComputerAction;

const KINDS = ["click", "double_click", "drag", "keypress", "move", "screenshot", "scroll", "type", "wait"];
const PLACEHOLDER = /\{\{([\w.-]+)\}\}/g;
const KEYS: Record<string, string> = {
  ctrl: "Control", cmd: "Control", meta: "Control", option: "Alt", return: "Enter", esc: "Escape", del: "Delete",
  up: "ArrowUp", down: "ArrowDown", left: "ArrowLeft", right: "ArrowRight", pageup: "PageUp", pagedown: "PageDown",
};

interface Point {
  x: number;
  y: number;
}

function keyName(key: string): string {
  const lower = key.toLowerCase();
  const plain = lower.replace(/^arrow/, "").replace("_", "");
  return KEYS[plain] ?? (key.length === 1 ? lower : lower[0].toUpperCase() + lower.slice(1));
}

export function check(settings: Settings, action: Action): void {
  if (!KINDS.includes(action.type)) throw new Error("there is no such action");
  if (action.type !== "screenshot" && settings.actions && !settings.actions.includes(action.type))
    throw new Error(`this task allows only ${settings.actions.join(", ")}`);
  const pointed = ["click", "double_click", "move", "scroll"].includes(action.type);
  for (const { x, y } of action.type === "drag" ? action.path : pointed ? [action as Point] : [])
    if (!(x >= 0 && y >= 0 && x < VIEWPORT.width && y < VIEWPORT.height))
      throw new Error(`(${x}, ${y}) is off the ${VIEWPORT.width}x${VIEWPORT.height} screen`);
}

/** The element at a point, or with no point the focused one, in whichever frame it is. */
async function find(frame: Frame, point?: Point) {
  const handle = await frame.evaluateHandle(
    (at) => (at ? document.elementFromPoint(at.x, at.y) : document.activeElement) ?? document.documentElement,
    point,
  );
  const inner = await handle.contentFrame();
  if (!inner) return { frame, handle };
  const box = await handle.evaluate((element) => element.getBoundingClientRect().toJSON());
  return find(inner, point && { x: point.x - box.x, y: point.y - box.y });
}

/** Runs in the page. With `submits`, a field stands for its form's button. */
function describeElement(element: Element, [sensitive, submits]: [string, boolean]) {
  const form = element.closest("form");
  const control = element.closest("a, button, label, [role=button], [onclick], input[type=submit], input[type=button], input[type=file]");
  const button = (control ?? (submits ? form?.querySelector("button, [type=submit]") : null)) as HTMLInputElement | null;
  const label = button?.type === "file" ? "upload" : button?.innerText || button?.ariaLabel || button?.value || "";
  const fields = [...(form?.querySelectorAll("input[name], textarea[name]") ?? [])] as HTMLInputElement[];
  const data = fields.map((field) => `${field.name}=${field.matches(sensitive) ? "(hidden)" : field.value.slice(0, 80)}`);
  return { label: label.trim().slice(0, 120), data: data.join(", "), sensitive: element.matches(sensitive) };
}

/** Why a person might want to see this action first. */
export async function concernOf(page: Page, action: Action): Promise<Concern | undefined> {
  const clicks = action.type === "click" || action.type === "double_click";
  const presses = action.type === "keypress" && action.keys.some((key) => /^(enter|return|space| )$/i.test(key));
  const text = action.type === "type" ? action.text : "";
  if (!clicks && !presses && !text) return undefined;
  const { frame, handle } = await find(page.mainFrame(), clicks ? action : undefined);
  const hidden = `${SENSITIVE_FIELDS}, [${SECRET_MARK}]`;
  const target = await handle.evaluate(describeElement, [hidden, presses || /[\r\n]/.test(text)] as [string, boolean]);
  const site = new URL(frame.url()).host;
  const category = clicks || presses || /\s/.test(text) ? categoryOf(target.label) : undefined;
  if (category) return { category, action: `${clicks ? "click" : "press"} "${target.label}" on ${site}`, data: target.data };
  const own = text.replace(PLACEHOLDER, "").trim();
  if (own && (target.sensitive || /\d(?:[ -]?\d){12}|\b\d{3}-\d\d-\d{4}\b/.test(own)))
    return { category: "sensitive_data", action: `type into a field on ${site}`, data: `${own.length} characters` };
  return undefined;
}

/** A secret goes to the very element whose origin was checked, wherever the focus moves. */
async function typeText(page: Page, settings: Settings, text: string): Promise<void> {
  for (const [index, part] of text.split(PLACEHOLDER).entries()) {
    if (index % 2 === 0) {
      await page.keyboard.type(part);
      continue;
    }
    const { frame, handle } = await find(page.mainFrame());
    const origins = Object.hasOwn(settings.secrets ?? {}, part) ? settings.secrets?.[part].origins : [];
    if (!origins?.some((rule) => matches(rule, new URL(frame.url()))))
      throw new Error(`{{${part}}} is not a secret of this site`);
    await handle.evaluate((element, mark) => element.setAttribute(mark, ""), SECRET_MARK);
    await handle.fill((await handle.inputValue()) + readSecret(part)).catch(() => {
      throw new Error("the field does not take text");
    });
  }
}

async function drag({ mouse }: Page, [first, ...rest]: Point[]): Promise<void> {
  await mouse.move(first.x, first.y);
  await mouse.down();
  for (const { x, y } of rest) await mouse.move(x, y, { steps: 4 });
  await mouse.up();
}

async function point(page: Page, action: Action): Promise<unknown> {
  const { mouse } = page;
  switch (action.type) {
    case "click":
      if (action.button === "back") return page.goBack();
      if (action.button === "forward") return page.goForward();
      return mouse.click(action.x, action.y, { button: action.button === "wheel" ? "middle" : action.button });
    case "double_click":
      return mouse.dblclick(action.x, action.y);
    case "drag":
      return drag(page, action.path);
    case "move":
      return mouse.move(action.x, action.y);
    case "scroll":
      await mouse.move(action.x, action.y);
      return mouse.wheel(action.scroll_x, action.scroll_y);
  }
}

export async function perform(page: Page, settings: Settings, action: Action): Promise<void> {
  if (action.type === "type") return typeText(page, settings, action.text);
  if (action.type === "keypress") return page.keyboard.press(action.keys.map(keyName).join("+"));
  if (action.type === "wait") return page.waitForTimeout(1000);
  const held = ("keys" in action && action.keys?.map(keyName)) || [];
  try {
    for (const key of held) await page.keyboard.down(key);
    await point(page, action);
  } finally {
    for (const key of held) await page.keyboard.up(key);
  }
}
