// The tools for code and files. They work in a sandbox with no network, which gets a copy of each
// download before each call.
import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import type { CallToolResult } from "@modelcontextprotocol/server";
import { copy, output, run, type Output } from "./commands.js";
import { Pool } from "./pool.js";
import { describe, Failure, Sandbox } from "./sandbox.js";
import { Slot } from "./slot.js";

type Content = CallToolResult["content"];

export const LANGUAGES = { python: ["python3", "-u"], javascript: ["node"], bash: ["bash"] };
export const MAX_TEXT = 60_000;
const MAX_IMAGE = 3 << 20;
const MAX_LISTING = 4 << 20;
const IMAGES = { "image/png": "\x89PNG", "image/jpeg": "\xff\xd8\xff", "image/gif": "GIF8" };
// By standard input, since the record has each program's arguments.
const RUN = 'file=$(mktemp) && cat >"$file" && "$@" "$file"; status=$?; rm -f "$file"; exit $status';

export function text(text: string): Content[number] {
  return { type: "text", text };
}

function inside(path: string): string {
  return posix.resolve("/downloads", path);
}

/** Leaves out a last character that the limit has cut in two. */
function wholeText({ kept, size }: Output): Buffer | undefined {
  const ends = size > kept.length ? [0, 1, 2, 3] : [0];
  return ends.map((cut) => kept.subarray(0, kept.length - cut)).find((start) => isUtf8(start));
}

function show(name: string, stream: Output): string[] {
  const whole = wholeText(stream);
  const more = stream.size - (whole ?? stream.kept).length;
  return [
    ...(stream.size ? [`${name}${whole ?? stream.kept}`] : []),
    ...(whole ? [] : ["[Bytes that are not UTF-8 show as \ufffd.]"]),
    ...(more ? [`[${more} more bytes are not shown. Write long output to a file, and use read_file.]`] : []),
  ];
}

async function list(sandbox: Sandbox) {
  const command = ["find", "/downloads", "-type", "f", "!", "-name", ".part-*", "-printf", "%s %C@ %P\\0"];
  const { kept, size } = await output(sandbox, command, MAX_LISTING);
  if (size > kept.length) throw new Failure("/downloads has too many files to list.");
  return [...kept.toString().matchAll(/(\d+) (\S+) ([^\0]+)\0/g)].map(([version, size, , path]) => ({
    version,
    size,
    path,
  }));
}

const SET_ASIDE = `test -e "$1" || exit 0; n=1; while test -e "$1.old$n"; do n=$((n + 1)); done
  mv -T "$1" "$1.old$n" && printf .old$n`;

/** Renames the file that a new download would replace, and says so. */
async function setAside(sandbox: Sandbox, path: string): Promise<string[]> {
  const { kept: ending } = await output(sandbox, ["sh", "-c", SET_ASIDE, "sh", inside(path)], MAX_TEXT);
  return ending.length ? [`${path} is a new download. The earlier file of that name is now ${path}${ending}.`] : [];
}

export class Workbench {
  readonly slot: Slot;
  /** The version of each file that was last copied, by the browser's sandbox and the file's path. */
  private readonly copied = new WeakMap<Sandbox, Map<string, string>>();
  private copying: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly browser: Slot,
    poolSize: number,
  ) {
    this.slot = new Slot(new Pool("code", poolSize));
  }

  /** Returns what the model should know of the copies. */
  private async copyDownloads(to: Sandbox): Promise<string[]> {
    const from = this.browser.current;
    const copied = this.copied.get(to) ?? new Map();
    const notes = [];
    this.copied.set(to, copied);
    if (!from || from.ending) return [];
    const files = await list(from).catch((error) => void notes.push(`The downloads are missing: ${error.message}`));
    for (const { version, path } of files ?? []) {
      const key = `${from.id}:${path}`;
      if (copied.get(key) === version) continue;
      try {
        if (!copied.has(key)) notes.push(...(await setAside(to, path)));
        notes.push(...(await copy(from, inside(path), to, inside(path))).map((notice) => `In ${path}: ${notice}`));
        copied.set(key, version);
      } catch (error) {
        if (!(error instanceof Failure) || error === to.ending) throw error;
        notes.push(`The download ${path} is missing: ${error.message}`);
      }
    }
    return notes;
  }

  private use(action: (sandbox: Sandbox) => Promise<CallToolResult>): Promise<CallToolResult> {
    return this.slot.use(async (sandbox) => {
      const copying = this.copying.then(() => this.copyDownloads(sandbox));
      this.copying = copying.catch(() => {});
      const notes = await copying;
      const result = await action(sandbox).catch((error): CallToolResult => {
        if (!(error instanceof Failure) || error === sandbox.ending) throw error;
        return { content: [text(error.message)], isError: true };
      });
      return { ...result, content: [...result.content, ...notes.map(text)] };
    });
  }

  runCode(code: string, language: keyof typeof LANGUAGES, timeout: number, signal: AbortSignal) {
    return this.use(async (sandbox) => {
      const command = ["sh", "-c", RUN, "sh", ...LANGUAGES[language]];
      const done = await run(sandbox, command, { limit: MAX_TEXT, input: code, timeout, signal });
      const status = done.exitCode ? [`Exit status ${done.exitCode}.`] : [];
      const parts = [...show("", done.stdout), ...show("Standard error:\n", done.stderr), ...status, ...done.notices];
      return { content: (parts.length ? parts : ["It printed nothing."]).map(text), isError: done.exitCode !== 0 };
    });
  }

  listFiles() {
    return this.use(async (sandbox) => {
      const lines = (await list(sandbox)).map(({ size, path }) => `${JSON.stringify(path)}, ${size} bytes`).sort();
      const all = Buffer.from(lines.join("\n") || "/downloads is empty.");
      return { content: show("", { kept: all.subarray(0, MAX_TEXT), size: all.length }).map(text) };
    });
  }

  readFile(path: string, offset: number) {
    return this.use(async (sandbox) => {
      const read = await output(sandbox, ["tail", "-c", `+${offset + 1}`, inside(path)], MAX_IMAGE);
      const notices = read.notices.map(text);
      const image = Object.entries(IMAGES).find(([, start]) => read.kept.toString("latin1", 0, 4).startsWith(start));
      if (image && read.size === read.kept.length)
        return { content: [{ type: "image", mimeType: image[0], data: read.kept.toString("base64") }, ...notices] };
      const whole = wholeText({ kept: read.kept.subarray(0, MAX_TEXT), size: read.size });
      if (!whole) throw new Failure(`${path} is neither UTF-8 text nor an image of up to 3 MB. Use run_code on it.`);
      const left = read.size - whole.length;
      const more = left ? [text(`[${left} more bytes follow. Go on with offset ${offset + whole.length}.]`)] : [];
      return { content: [text(whole.toString() || "[There is no more text.]"), ...more, ...notices] };
    });
  }

  /** A sandbox of its own publishes the file, as any run would. */
  saveFile(path: string) {
    return this.use(async (sandbox) => {
      const source = inside(path);
      const target = source.startsWith("/downloads/") ? source : inside(posix.basename(source));
      const saver = await Sandbox.open("save");
      try {
        const notices = await copy(sandbox, source, saver, target);
        const result = await saver.close();
        const saved = result.outputs?.find((file) => file.status === "promoted");
        const why = result.ok ? result.remarks?.join("; ") : describe(result);
        if (!result.ok || !saved) throw new Failure(`${path} was not saved: ${why}`);
        return { content: [`Saved as ${result.out_dir}/${saved.path}`, ...notices].map(text) };
      } finally {
        saver.drop();
      }
    });
  }
}
