import { readdirSync, statSync } from "node:fs";
import { Page } from "playwright-core";
import { DOWNLOADS, Settings } from "./settings";

/** In `pattern`, * stands for anything. */
function fits(pattern: string, text: string): boolean {
  const source = pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*");
  return new RegExp(`^${source}$`, "i").test(text);
}

/** The checks of `agent.verify` that fail, going by the application and not by the model. */
export async function failedChecks(page: Page, wanted: NonNullable<Settings["verify"]>): Promise<string[]> {
  const shows = (locator: ReturnType<Page["locator"]>) =>
    locator.first().waitFor({ timeout: 2000 }).then(() => true, () => false);
  const checks: Record<string, (value: string) => boolean | Promise<boolean>> = {
    url: (pattern) => fits(pattern, page.url()),
    text: (text) => shows(page.getByText(text)),
    selector: (selector) => shows(page.locator(selector)),
    file: (pattern) => readdirSync(DOWNLOADS).some((name) => fits(pattern, name) && statSync(`${DOWNLOADS}/${name}`).size > 0),
  };
  const failed = [];
  for (const [kind, value] of Object.entries(wanted)) if (!(await checks[kind](value))) failed.push(`${kind} ${value}`);
  return failed;
}
