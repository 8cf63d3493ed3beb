import { appendFileSync, mkdtempSync, rmSync, truncateSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { LogWriter } from "../../src/backends/local/kubelet/logs.ts";
import { readLogFile } from "../../src/backends/local/reader/log-files.ts";
import { JournalReader, JournalWriter, lineOf, readJournal, runIn } from "../../src/backends/local/store/journal.ts";
import { RecordedRun } from "../../src/model/record/recorded-run.ts";
import { tailOf } from "../../src/util/tail.ts";
import { work } from "../engine/builders.ts";
import { workflow } from "../support/workflows.ts";
import { ended } from "./runs.ts";

const folder = mkdtempSync(join(tmpdir(), "wakeless-test-"));
afterAll(() => rmSync(folder, { recursive: true }));

async function textOf(pieces) {
  let text = "";
  for await (const piece of pieces) text += piece.text;
  return text;
}

test("a journal that is being written is read up to its last whole record, and then on from there", async () => {
  const path = join(folder, "journal.jsonl");
  await (await JournalWriter.create(path, RecordedRun.of(ended(workflow([work]))).entries)).close();
  const reader = new JournalReader(path);
  const record = (message: string) => lineOf([{ type: "run", set: { message } }]);
  const journal = await reader.read();
  const first = runIn(journal);
  const message = async () => runIn(await reader.read()).status.message;

  appendFileSync(path, record("one").slice(0, 9));
  expect(await message()).toBeUndefined();
  appendFileSync(path, record("one").slice(9));
  expect(await message()).toBe("one");
  expect(first.status.message).toBeUndefined();

  truncateSync(path, journal.sizeBytes);
  appendFileSync(path, record("in place of one") + record("two"));
  expect(await message()).toBe("two");

  const file = await open(path);
  rmSync(path);
  expect(await reader.read()).toBeUndefined();
  expect((await readJournal(path, file)).status.message).toBe("two");
  await file.close();
});

test("a followed log loses nothing to a rotation, or to a character that is split by one", async () => {
  const path = join(folder, "main.log");
  const writer = new LogWriter(path, expect.unreachable as never, { maxBytes: 10, keeps: "end" });
  const bytes = Buffer.from("123456789é\nsecond\nthird\n");
  const chunks = [bytes.subarray(0, 10), bytes.subarray(10, 19), bytes.subarray(19)];
  const mayGrow = async () => {
    if (chunks.length > 0) writer.write(chunks.shift());
    return chunks.length > 0;
  };

  expect(await textOf(tailOf(readLogFile(path, mayGrow, new AbortController().signal), undefined))).toBe(
    bytes.toString(),
  );
  writer.close();
});

test.each([
  [["a\nb", "\nc\n"], 2, "b\nc\n"],
  [["a\n", "b", "c\n", "d", "\n"], 2, "bc\nd\n"],
  [["a\nb\nc"], 1, "c"],
  [["\n\na\n"], 9, "\n\na\n"],
  [["a\nb\n", "", "c\nd\n"], 1, "b\nc\nd\n"],
])("the tail of %j, %i lines", async (texts, count, expected) => {
  expect(await textOf(tailOf(texts, count))).toBe(expected);
});
