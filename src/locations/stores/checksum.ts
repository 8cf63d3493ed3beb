// Checks that what comes from a store is what went in.
import { createHash } from "node:crypto";
import { finished, type Readable, Transform } from "node:stream";
import { crc32 } from "node:zlib";
import type { Content } from "./store.ts";

/** S3 and OSS tell no checksum that holds for every object, so ours goes into the metadata under this name. */
export const CRC_METADATA = "wakeless-crc32";

export const CHANGED = "it changed while it was being read";

export interface Checksum {
  update(bytes: Buffer): void;
  text(): string;
}

export function crcChecksum(): Checksum {
  let value = 0;
  return { update: (bytes) => void (value = crc32(bytes, value)), text: () => value.toString(16) };
}

/** In base64. */
export function md5Checksum(): Checksum {
  const hash = createHash("md5");
  return { update: (bytes) => void hash.update(bytes), text: () => hash.copy().digest("base64") };
}

export function checksumOf(bytes: Buffer, checksum: Checksum): string {
  checksum.update(bytes);
  return checksum.text();
}

/** The same bytes. It fails at their end, unless they have the `expected` checksum or none is known. */
export function verified(stream: Readable, checksum: Checksum, expected: string | undefined, fault: string): Readable {
  if (expected === undefined) return stream;
  const verifier = new Transform({
    transform(chunk: Buffer, _, done) {
      checksum.update(chunk);
      done(null, chunk);
    },
    flush: (done) => done(checksum.text() === expected ? null : new Error(fault)),
  });
  // By hand, since `pipeline` makes an error with a stack trace each time that it ends.
  finished(stream, (error) => error && verifier.destroy(error));
  return stream.pipe(verifier).on("close", () => stream.destroy());
}

export function damaged(description: string, name: string): string {
  return `${name ? `${name} in ${description}` : description} does not match the checksum that was stored with it`;
}

/** For a store that wants the checksum before the content. A file that changes in between is not stored. */
export async function measured(content: Content, create: () => Checksum): Promise<Content & { checksum: string }> {
  const first = create();
  for await (const chunk of content.open() as AsyncIterable<Buffer>) first.update(chunk);
  const checksum = first.text();
  const open = (): Readable => verified(content.open(), create(), checksum, CHANGED);
  return { open, size: content.size, isSizeExact: content.isSizeExact, checksum };
}
