// A run's history as JSON Lines: the format, then the run as it was created, then one list of changes for each save.
// A record is on disk before `append` resolves. There is one writer, the run's owner; anyone may read.
import { createReadStream } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { dirname } from "node:path";
import { buffer as readAll } from "node:stream/consumers";
import * as z from "zod";
import { type StoredRun, storedRunSchema } from "../../../model/run/stored-run.ts";
import { orUndefined } from "../../../util/errors.ts";
import { namingFullDisk, unlessMissing } from "../system-error.ts";
import { applyChange, changeSchema } from "./changes.ts";

const FORMAT = 1;
const NEWLINE = 0x0a;
const MAX_HEADER_BYTES = 4096;

const headerSchema = z.object({ format: z.int() });
export const recordSchema = z.array(changeSchema);

class NewerFormatError extends Error {
  override readonly name = "NewerFormatError";
}

export class DamagedJournalError extends Error {
  override readonly name = "DamagedJournalError";

  constructor(path: string, line: number, options?: ErrorOptions) {
    const advice = "The run's logs and files are still in that folder, and `wakeless delete` removes them";
    super(`${path} is damaged at line ${line}. ${advice}`, options);
  }
}

function parseLine(line: Buffer): unknown {
  return orUndefined<unknown>(() => JSON.parse(line.toString()));
}

function refuseNewer(path: string, header: unknown): void {
  const format = headerSchema.safeParse(header).data?.format;
  if (format !== undefined && format > FORMAT) {
    throw new NewerFormatError(
      `${path} is in format ${format}, from a newer Wakeless. This version reads format ${FORMAT}, and leaves it alone.`,
    );
  }
}

/** Throws `NewerFormatError` for a run that this version must not touch. Reads only the first record. */
export async function checkFormat(path: string): Promise<void> {
  const file = await unlessMissing(open(path));
  if (file === undefined) return;
  try {
    const { buffer } = await file.read(Buffer.alloc(MAX_HEADER_BYTES));
    refuseNewer(path, parseLine(buffer.subarray(0, Math.max(0, buffer.indexOf(NEWLINE)))));
  } finally {
    await file.close();
  }
}

/** The whole records. Only the last can be torn, and it was never acknowledged, so it is left out. */
function* recordsIn(bytes: Buffer): Generator<{ record: unknown; endByte: number }> {
  for (let start = 0, end = bytes.indexOf(NEWLINE); end !== -1; start = end + 1, end = bytes.indexOf(NEWLINE, start)) {
    const record = parseLine(bytes.subarray(start, end));
    if (record === undefined && end + 1 === bytes.length) return;
    yield { record, endByte: end + 1 };
  }
}

/** Reads a journal again and again, each time only what has been added. One call at a time. */
export class JournalReader {
  readonly #path: string;
  #run: StoredRun | undefined;
  #sizeBytes = 0;
  #lines = 0;

  constructor(path: string) {
    this.#path = path;
  }

  /** Undefined if there is no journal, or if the run is not in it yet. An open `file` outlasts the journal's removal. */
  async read(file?: FileHandle): Promise<{ run: StoredRun; sizeBytes: number } | undefined> {
    const start = this.#sizeBytes;
    const stream = file?.createReadStream({ start, autoClose: false }) ?? createReadStream(this.#path, { start });
    const bytes = await unlessMissing(readAll(stream));
    if (bytes === undefined) return undefined;
    try {
      for (const { record, endByte } of recordsIn(bytes)) {
        this.#take(record);
        this.#sizeBytes = start + endByte;
      }
      return this.#run && { run: storedRunSchema.parse(this.#run), sizeBytes: this.#sizeBytes };
    } catch (error) {
      const line = this.#lines;
      [this.#run, this.#sizeBytes, this.#lines] = [undefined, 0, 0];
      // The writer may have cut off a record that it could not finish, after we had read it.
      if (start > 0) return this.read(file);
      if (error instanceof NewerFormatError) throw error;
      throw new DamagedJournalError(this.#path, line, { cause: error });
    }
  }

  #take(record: unknown): void {
    this.#lines += 1;
    if (this.#lines === 1) refuseNewer(this.#path, headerSchema.parse(record));
    else if (this.#run === undefined) this.#run = storedRunSchema.parse(record);
    else for (const change of recordSchema.parse(record)) applyChange(this.#run, change);
  }
}

/** Undefined if there is no journal, or if its writer died before the run was in it. */
export function readJournal(path: string): ReturnType<JournalReader["read"]> {
  return new JournalReader(path).read();
}

async function syncFolder(path: string): Promise<void> {
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}

export class JournalWriter {
  readonly #path: string;
  readonly #file: FileHandle;
  #sizeBytes: number;
  /** Whether the file may go on past the last acknowledged record. */
  #mayBeTorn = true;

  private constructor(path: string, file: FileHandle, sizeBytes: number) {
    this.#path = path;
    this.#file = file;
    this.#sizeBytes = sizeBytes;
  }

  static async create(path: string, run: StoredRun): Promise<JournalWriter> {
    const writer = new JournalWriter(path, await open(path, "ax", 0o600), 0);
    try {
      await writer.append(`${JSON.stringify({ format: FORMAT })}\n${JSON.stringify(run)}`);
      await syncFolder(dirname(path));
      await syncFolder(dirname(dirname(path)));
      return writer;
    } catch (error) {
      await writer.close();
      throw error;
    }
  }

  /** Goes on from the `sizeBytes` that `readJournal` gave. */
  static async reopen(path: string, sizeBytes: number): Promise<JournalWriter> {
    return new JournalWriter(path, await open(path, "a"), sizeBytes);
  }

  /** One call at a time. After a failure, a full disk say, the next call first cuts off what was written. */
  async append(record: string): Promise<void> {
    const bytes = Buffer.from(`${record}\n`);
    try {
      if (this.#mayBeTorn) await this.#file.truncate(this.#sizeBytes);
      this.#mayBeTorn = true;
      await this.#file.appendFile(bytes);
      await this.#file.datasync();
    } catch (error) {
      throw namingFullDisk(error, this.#path);
    }
    this.#mayBeTorn = false;
    this.#sizeBytes += bytes.length;
  }

  close(): Promise<void> {
    return this.#file.close();
  }
}
