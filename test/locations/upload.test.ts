import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { expect, test } from "vitest";
import { upload } from "../../src/locations/stores/upload.ts";

const MIB = 1024 * 1024;

/** Each reading gives the next version. The store reads a part only after others have been made. */
function uploading(...versions: Buffer[]) {
  const store = { metadata: undefined, whole: undefined, isDiscarded: false };
  const parted = {
    send: ({ bytes }) => nextTurn().then(() => Buffer.from(bytes)),
    complete: async (parts) => void (store.whole = Buffer.concat(parts)),
    discard: async () => void (store.isDiscarded = true),
  };
  const uploader = { needsCrc: true, begin: async (metadata) => ((store.metadata = metadata), parted) };
  const content = { open: () => Readable.from([versions.shift()]), size: versions[0].length, isSizeExact: true };
  return { store, done: upload(content, uploader, {}, {}) };
}

test.for([40 * MIB, 40 * MIB + 1])(
  "%i bytes arrive as they are, though the parts' buffers are used again",
  async (size) => {
    const bytes = randomBytes(size);
    const { store, done } = uploading(bytes, bytes);
    await done;
    expect([store.whole.equals(bytes), store.metadata["wakeless-crc32"]]).toEqual([true, crc32(bytes).toString(16)]);
  },
);

test("a file that changes after its checksum was taken is not stored", async () => {
  const { store, done } = uploading(Buffer.alloc(6 * MIB, "a"), Buffer.alloc(6 * MIB, "b"));
  await expect(done).rejects.toThrow("changed while it was being read");
  expect(store).toMatchObject({ whole: undefined, isDiscarded: true });
});
