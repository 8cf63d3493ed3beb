// A local run's record, as JSON Lines: the format, and then the entries of each save with their checksum. A line is on
// disk before `append` resolves. There is one writer, the run's owner; anyone may read.
import { createReadStream } from "node:fs";
import { type FileHandle, open, rename } from "node:fs/promises";
import { dirname } from "node:path";
import { buffer as readAll } from "node:stream/consumers";
import { crc32 } from "node:zlib";
import * as z from "zod";
import { type Entry, entrySchema, FORMAT, NewerFormatError } from "../../../model/record/entries.ts";
import { RecordedRun } from "../../../model/record/recorded-run.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { orUndefined } from "../../../util/errors.ts";
import { namingFullDisk, unlessMissing } from "../system-error.ts";
import { importJournal } from "./format-1.ts";

const NEWLINE = 0x0a;
const MAX_HEADER_BYTES = 4096;

const headerSchema = z.object({ format: z.int() });
const saveSchema = z.object({ crc: z.int(), entries: z.array(entrySchema) });

export class DamagedJournalError extends Error {
  override readonly name = "DamagedJournalError";

  constructor(path: string, line: number, options?: ErrorOptions) {
    const advice = "The run's logs and files are still in that folder, and `wakeless delete` removes them";
    super(`${path} is damaged at line ${line}. ${advice}`, options);
  }
}

export interface Journal {
  readonly recorded: RecordedRun;
  /** Grows with each save, and stands for the run's resource version. */
  readonly lines: number;
  readonly sizeBytes: number;
  /** It is in an earlier format, to which nothing is added. */
  readonly isImported: boolean;
}

/** A copy of the run, for the caller. */
export function runIn({ recorded, lines }: Pick<Journal, "recorded" | "lines">): StoredRun {
  const run = recorded.copy();
  run.metadata.resourceVersion = String(lines);
  return run;
}

/** The checksum is of the line's bytes from the entries' bracket to the last brace. */
export function lineOf(entries: readonly Entry[]): string {
  const json = JSON.stringify(entries);
  return `{"crc":${crc32(json)},"entries":${json}}\n`;
}

function parseLine(line: Buffer): unknown {
  return orUndefined<unknown>(() => JSON.parse(line.toString()));
}

function formatOf(path: string, header: unknown): number | undefined {
  const format = headerSchema.safeParse(header).data?.format;
  if (format !== undefined && format > FORMAT) throw new NewerFormatError(path, format);
  return format;
}

/** Throws `NewerFormatError` for a run that this version must not touch. Reads only the first line. */
export async function checkFormat(path: string): Promise<void> {
  const file = await unlessMissing(open(path));
  if (file === undefined) return;
  try {
    const { buffer } = await file.read(Buffer.alloc(MAX_HEADER_BYTES));
    formatOf(path, parseLine(buffer.subarray(0, Math.max(0, buffer.indexOf(NEWLINE)))));
  } finally {
    await file.close();
  }
}

/** Reads a journal again and again, each time only what has been added. One call at a time. */
export class JournalReader {
  readonly #path: string;
  #recorded = new RecordedRun();
  #sizeBytes = 0;
  #lines = 0;

  constructor(path: string) {
    this.#path = path;
  }

  /** Undefined if there is no journal, or if the run is not in it yet. An open `file` outlasts the journal's removal. */
  async read(file?: FileHandle): Promise<Journal | undefined> {
    const start = this.#sizeBytes;
    const stream = file?.createReadStream({ start, autoClose: false }) ?? createReadStream(this.#path, { start });
    const bytes = await unlessMissing(readAll(stream));
    if (bytes === undefined) return undefined;
    try {
      return this.#take(bytes);
    } catch (error) {
      const line = this.#lines;
      this.#rewind();
      // The writer may have cut off a line that it could not finish, after we had read it.
      if (start > 0) return this.read(file);
      if (error instanceof NewerFormatError) throw error;
      throw new DamagedJournalError(this.#path, line, { cause: error });
    }
  }

  #take(bytes: Buffer): Journal | undefined {
    const lines = this.#linesIn(bytes);
    for (const { line, value } of lines) {
      if (this.#lines > 1) {
        const { crc, entries } = saveSchema.parse(value);
        if (crc32(line.subarray(line.indexOf("["), -1)) !== crc) throw new Error("its checksum is wrong");
        for (const entry of entries) this.#recorded.apply(entry);
        continue;
      }
      const format = formatOf(this.#path, headerSchema.parse(value));
      if (format !== FORMAT) return this.#import(lines);
    }
    const journal = { recorded: this.#recorded, lines: this.#lines, sizeBytes: this.#sizeBytes, isImported: false };
    return this.#recorded.isCreated ? journal : undefined;
  }

  /** It is read whole each time, since its next writer puts another file in its place. */
  #import(lines: Iterable<{ value: unknown }>): Journal | undefined {
    const run = importJournal({
      *[Symbol.iterator](): Generator {
        for (const { value } of lines) yield value;
      },
    });
    const journal = run && {
      recorded: RecordedRun.of(run).recorded,
      lines: this.#lines,
      sizeBytes: this.#sizeBytes,
      isImported: true,
    };
    this.#rewind();
    return journal;
  }

  /** The whole lines. Only the last can be torn, and it was never acknowledged, so it is left out. */
  *#linesIn(bytes: Buffer): Generator<{ line: Buffer; value: unknown }> {
    for (let start = 0, end; (end = bytes.indexOf(NEWLINE, start)) !== -1; start = end + 1) {
      const line = bytes.subarray(start, end);
      const value = parseLine(line);
      if (value === undefined && end + 1 === bytes.length) return;
      this.#lines++;
      this.#sizeBytes += line.length + 1;
      yield { line, value };
    }
  }

  #rewind(): void {
    [this.#recorded, this.#sizeBytes, this.#lines] = [new RecordedRun(), 0, 0];
  }
}

/** Undefined if there is no journal, or if its writer died before the run was in it. */
export async function readJournal(path: string, file?: FileHandle): Promise<StoredRun | undefined> {
  const journal = await new JournalReader(path).read(file);
  return journal && runIn(journal);
}

async function syncFolder(path: string): Promise<void> {
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}

export class JournalWriter {
  readonly #path: string;
  readonly #file: FileHandle;
  #sizeBytes: number;
  /** Whether the file may go on past the last acknowledged line. */
  #mayBeTorn = true;

  private constructor(path: string, file: FileHandle, sizeBytes: number) {
    this.#path = path;
    this.#file = file;
    this.#sizeBytes = sizeBytes;
  }

  /** Writes a journal that begins with these entries. It takes the place of any other whole, or not at all. */
  static async create(path: string, entries: readonly Entry[]): Promise<JournalWriter> {
    const draft = `${path}.draft`;
    const writer = new JournalWriter(path, await open(draft, "a", 0o600), 0);
    try {
      await writer.append(`${JSON.stringify({ format: FORMAT })}\n${lineOf(entries)}`);
      await rename(draft, path);
      await syncFolder(dirname(path));
      await syncFolder(dirname(dirname(path)));
      return writer;
    } catch (error) {
      await writer.close();
      throw error;
    }
  }

  /** Goes on from the `sizeBytes` that a reader gave. */
  static async reopen(path: string, sizeBytes: number): Promise<JournalWriter> {
    return new JournalWriter(path, await open(path, "a"), sizeBytes);
  }

  /** One call at a time. After a failure, a full disk say, the next call first cuts off what was written. */
  async append(lines: string): Promise<void> {
    const bytes = Buffer.from(lines);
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
