import { writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { DamagedJournalError, lineOf, readJournal } from "../../src/backends/local/store/journal.ts";
import { temporaryFile } from "../support/cli.ts";
import { seeded } from "../support/properties.ts";

const path = temporaryFile("", "journal.jsonl");
const metadata = {
  name: "a",
  namespace: "b",
  uid: "c",
  resourceVersion: "1",
  creationTimestamp: "2030-01-01T00:00:00Z",
};
const RUN = { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata, spec: "first" };
const savesOf = (specs) => [{ type: "created", object: RUN }, ...specs.map((spec) => ({ type: "spec", spec }))];
const journalOf = (specs) =>
  Buffer.from(
    `{"format":2}\n${savesOf(specs)
      .map((entry) => lineOf([entry]))
      .join("")}`,
  );
const histories = fc.array(fc.string({ unit: "binary" }), { maxLength: 4 });

function read(bytes) {
  writeFileSync(path, bytes);
  return readJournal(path);
}

test("a journal that is cut at any byte gives the run as of its last whole record", async () => {
  const property = fc.asyncProperty(histories, fc.nat(), async (specs, cut) => {
    const whole = journalOf(specs);
    const kept = whole.subarray(0, whole.length - (cut % whole.length));
    const records = kept.filter((byte) => byte === 0x0a).length;
    expect((await read(kept))?.spec).toBe([undefined, undefined, RUN.spec, ...specs][records]);
  });
  await fc.assert(property, seeded(100));
});

test("a journal with any byte changed gives a state that was saved, or is named as damaged or newer", async () => {
  const property = fc.asyncProperty(histories, fc.nat(), fc.nat(255), async (specs, place, byte) => {
    const bytes = journalOf(specs);
    bytes[place % bytes.length] = byte;
    await read(bytes).then(
      (run) => expect([undefined, RUN.spec, ...specs]).toContain(run?.spec),
      (error) => expect([DamagedJournalError.name, "NewerFormatError"]).toContain(error.name),
    );
  });
  await fc.assert(property, seeded(100));
});
