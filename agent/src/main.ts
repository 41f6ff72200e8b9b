// Exits with 0 if the task is done, 1 if a check of `agent.verify` fails, and 2 after an error.
import { writeFileSync } from "node:fs";
import { Session } from "./browser/session";
import { Camera } from "./camera";
import { Loop } from "./loop";
import { loadProvider } from "./providers/provider";
import { DOWNLOADS, firstLine, readSettings } from "./settings";
import { failedChecks } from "./verify";

async function main(): Promise<number> {
  const settings = readSettings();
  const camera = new Camera(settings.camera_port);
  let session: Session | undefined, loop: Loop | undefined;
  let outcome: { status: string; message: string; failed_checks?: string[] };
  try {
    const provider = await loadProvider(settings);
    session = await Session.open(settings, camera);
    loop = new Loop(settings, session, provider);
    const message = await loop.run();
    await session.dismissDialog();
    await session.settle();
    const failed_checks = await failedChecks((await session.tab()).page, settings.verify ?? {});
    const status = failed_checks.length ? "failed" : settings.verify ? "verified" : "unverified";
    outcome = { status, message, failed_checks };
  } catch (error) {
    outcome = { status: "error", message: firstLine(error) };
    await session?.saveLogin();
  }
  await session?.recordFrame();
  const summary = {
    ...outcome,
    message: outcome.message.slice(0, 8000),
    turns: loop?.turns ?? 0,
    actions: loop?.actions ?? 0,
    downloads: session?.downloads.saved.slice(0, 100) ?? [],
    failed_downloads: session?.downloads.failed.slice(0, 100) ?? [],
    blocked: [...(session?.blocked ?? [])].slice(0, 100),
  };
  writeFileSync(`${DOWNLOADS}/summary.json`, JSON.stringify(summary));
  (outcome.status === "error" ? console.error : console.log)(outcome.message);
  for (const failed of outcome.failed_checks ?? []) console.error(`agent: the check failed: ${failed}`);
  await Promise.all([session?.close(), camera.finish()]);
  return outcome.status === "error" ? 2 : outcome.status === "failed" ? 1 : 0;
}

main().then((status) => process.exit(status));
