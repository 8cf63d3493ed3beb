// Uploads of any size in bounded memory: a small object in one request, and a large one in parts.
import { addAbortSignal } from "node:stream";
import type { ArtifactLocation } from "../../model/manifest/schema/artifacts.ts";
import { forEachAtOnce } from "../../util/at-once.ts";
import type { TransferContext } from "../context.ts";
import { StoreError, TransientError } from "../errors.ts";
import { withRetries } from "../retries.ts";
import { CHANGED, checksumOf, CRC_METADATA, crcChecksum, md5Checksum } from "./checksum.ts";
import { type Content, markFor } from "./store.ts";

const MIB = 1024 * 1024;
/** The least that S3 takes. */
const MIN_PART_BYTES = 5 * MIB;
/** S3 and OSS take 10,000. The rest is room for an archive that is larger than its files. */
const PLANNED_PARTS = 9000;
/** Each is held in memory until it has arrived. */
const PARTS_AT_ONCE = 4;

export interface Piece {
  readonly bytes: Buffer;
  /** In base64, for the store to check. */
  readonly md5: string;
}

export interface Part extends Piece {
  /** From 1. */
  readonly number: number;
  readonly offset: number;
  readonly isLast: boolean;
}

export type Metadata = Record<string, string>;

/** What a store does for one object. No request is aborted by a stop, so that all it makes is known and can be discarded. */
export interface Uploader<Receipt> {
  /** It takes one part at a time, in order. */
  readonly isSequential?: boolean;
  /** It has no checksum of its own for a whole object, so the metadata gets ours. */
  readonly needsCrc?: boolean;
  put(piece: Piece, metadata: Metadata): Promise<unknown>;
  begin(metadata: Metadata): Promise<PartedUpload<Receipt>>;
}

export interface PartedUpload<Receipt> {
  /** Sees each part once, in order, before it is sent. */
  observe?(part: Part): void;
  send(part: Part): Promise<Receipt>;
  complete(receipts: Receipt[]): Promise<unknown>;
  discard(): Promise<unknown>;
}

/** The store no longer knows the upload, as after a restart, so it has to start anew. */
export class ForgottenUploadError extends StoreError {}

export async function upload<Receipt>(
  content: Content,
  uploader: Uploader<Receipt>,
  location: ArtifactLocation,
  context: TransferContext,
): Promise<void> {
  const { signal } = context;
  const partBytes = Math.max(
    MIN_PART_BYTES * (uploader.isSequential ? PARTS_AT_ONCE - 1 : 1),
    Math.ceil(content.size / PLANNED_PARTS / MIB) * MIB,
  );
  const metadata = markFor(context);
  const spares: Buffer[] = [];
  const bufferBytes = content.isSizeExact ? Math.min(partBytes, content.size || 1) : partBytes;
  const parts = partsOf(chunksOf(content, signal), () => spares.pop() ?? Buffer.allocUnsafe(bufferBytes));
  try {
    // An archive has a checksum of its own, and is too costly to make twice.
    const sent = uploader.needsCrc && content.isSizeExact && content.size > partBytes ? crcChecksum() : undefined;
    if (sent) {
      const whole = crcChecksum();
      for await (const chunk of chunksOf(content, signal)) whole.update(chunk);
      metadata[CRC_METADATA] = whole.text();
    }
    const { value: first } = await parts.next();
    if (!first) return;
    if (first.isLast) {
      if (uploader.needsCrc) metadata[CRC_METADATA] = checksumOf(first.bytes, crcChecksum());
      await uploader.put(first, metadata);
      return;
    }
    const parted = await uploader.begin(metadata);
    async function* observed(head: Part): AsyncGenerator<Part> {
      for (let part: Part | void = head; part; { value: part } = await parts.next()) {
        sent?.update(part.bytes);
        parted.observe?.(part);
        yield part;
      }
    }
    try {
      const receipts: Receipt[] = [];
      // Each is tried again by itself, so that a large upload goes on from where an outage found it.
      await forEachAtOnce(observed(first), uploader.isSequential ? 1 : PARTS_AT_ONCE, async (part) => {
        receipts[part.number - 1] = await withRetries(location, context, () => parted.send(part));
        if (!part.isLast) spares.push(part.bytes);
      });
      if (sent && sent.text() !== metadata[CRC_METADATA]) throw new Error(CHANGED);
      await withRetries(location, context, () => parted.complete(receipts));
    } catch (error) {
      await parted.discard().catch(() => {});
      throw error instanceof ForgottenUploadError ? new TransientError(error.message, error) : error;
    }
  } catch (error) {
    throw signal?.aborted ? new Error("the upload was stopped", { cause: error }) : error;
  } finally {
    await parts.return();
  }
}

async function* chunksOf(content: Content, signal: AbortSignal | undefined): AsyncGenerator<Buffer, void> {
  const chunks: AsyncIterable<Buffer> =
    content.scan?.() ?? (signal ? addAbortSignal(signal, content.open()) : content.open());
  for await (const chunk of chunks) {
    signal?.throwIfAborted();
    yield chunk;
  }
}

/** At least one. Each but the last fills a buffer. */
async function* partsOf(chunks: AsyncIterable<Buffer>, takeBuffer: () => Buffer): AsyncGenerator<Part, void> {
  let [buffer, filled, number] = [takeBuffer(), 0, 0];
  const partOf = (isLast: boolean): Part => {
    const [bytes, offset] = [buffer.subarray(0, filled), buffer.length * number++];
    return { bytes, md5: checksumOf(bytes, md5Checksum()), number, offset, isLast };
  };
  for await (const chunk of chunks) {
    for (let taken = 0; taken < chunk.length;) {
      if (filled === buffer.length) {
        yield partOf(false);
        [buffer, filled] = [takeBuffer(), 0];
      }
      const copied = chunk.copy(buffer, filled, taken);
      [filled, taken] = [filled + copied, taken + copied];
    }
  }
  yield partOf(true);
}
