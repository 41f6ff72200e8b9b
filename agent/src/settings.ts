// What Paddock tells the agent: the profile's `agent` key, already checked, and the task's rules.
import { readFileSync } from "node:fs";

export const VIEWPORT = { width: 1280, height: 720 };
/** The profile starts the agent in /downloads. */
export const DOWNLOADS = process.cwd();

export type Level = "hand_over" | "confirm" | "task" | "allow";

export interface Rectangle {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Settings {
  provider: "openai" | "anthropic" | "gemini";
  model: string;
  url: string;
  task: string;
  actions?: string[];
  /** From each file's name to its path. */
  uploads?: Record<string, string>;
  sites?: string[];
  secrets?: Record<string, { origins: string[] }>;
  storage_state?: string;
  masks?: (string | Rectangle)[];
  confirm?: Record<string, Level>;
  verify?: { url?: string; text?: string; selector?: string; file?: string };
  /** With --record. */
  camera_port?: number;
  network: {
    allow?: (string | { host: string })[];
    only?: string[];
    deny?: string[];
    allow_public?: boolean;
    ask_hosts?: boolean;
  };
  api: { host: string; base_path?: string; auth_header?: string; variable: string };
}

export function readSettings(): Settings {
  return JSON.parse(readFileSync(process.argv[2] ?? "/run/agent.json", "utf8"));
}

export function uploadNames({ uploads }: Settings): string[] {
  return Object.keys(uploads ?? {});
}

export function readSecret(name: string): string {
  return readFileSync(`/run/secrets/${name}`, "utf8").replace(/\r?\n$/, "");
}

export function firstLine(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).split("\n")[0];
}
