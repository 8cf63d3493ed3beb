// An append-only file of JSON records that a `kill -9` can tear only at the record being written.
import { randomUUID } from "node:crypto";
import { appendFileSync, closeSync, openSync, readFileSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import type * as z from "zod";
import { hasCode } from "../../util/errors.ts";
import { parseJsonAs } from "../../util/json.ts";
import { namingFullDisk } from "./system-error.ts";

export class JsonLinesWriter {
  readonly #path: string;
  #fd: number | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  append(record: unknown): void {
    this.#fd ??= openSync(this.#path, "a", 0o600);
    // The newline comes first, so that a record never continues a torn one.
    appendFileSync(this.#fd, `\n${JSON.stringify(record)}`);
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }
}

/** The whole records of the file, which need not exist. */
export function readJsonLines<T extends object>(path: string, schema: z.ZodType<T>): T[] {
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch (error) {
    if (hasCode(error, "ENOENT")) return [];
    throw error;
  }
  return text.split("\n").flatMap((line) => parseJsonAs(schema, line) ?? []);
}

/** A reader sees the old content or the new, never a part. */
export async function replaceFile(path: string, value: unknown): Promise<void> {
  const draft = `${path}.${randomUUID()}.draft`;
  try {
    await writeFile(draft, JSON.stringify(value), { mode: 0o600 });
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw namingFullDisk(error, path);
  }
}
