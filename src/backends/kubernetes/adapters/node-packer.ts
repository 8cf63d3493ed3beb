// Compresses a run's nodes again and again, at a cost that follows what has changed.
//
// The nodes are deflated in pieces that each end on a byte boundary, so that the pieces in a row are one ordinary gzip
// stream. Only a piece with a changed node is deflated anew.
import { constants, crc32, deflateRawSync } from "node:zlib";
import type { NodeStatus } from "../../../model/run/stored-run.ts";

/** About the size of deflate's window, beyond which it finds no repeats anyway. */
const NODES_PER_PIECE = 128;
const GZIP_HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);
const ZEROS = Buffer.alloc(64 * 1024);

type Nodes = Readonly<Record<string, NodeStatus>>;

interface Deflated {
  readonly bytes: Buffer;
  /** Of the text. */
  readonly length: number;
  readonly checksum: number;
}

interface Piece {
  readonly ids: string[];
  deflated: Deflated | undefined;
}

export class NodePacker {
  readonly nodes: Nodes;
  readonly #pieces: Piece[] = [];
  readonly #pieceOf = new Map<string, Piece>();

  /** Nodes may be added and changed from now on, but not removed. */
  constructor(nodes: Nodes) {
    this.nodes = nodes;
    this.noteChanges(Object.keys(nodes));
  }

  get size(): number {
    return this.#pieceOf.size;
  }

  noteChanges(ids: Iterable<string>): void {
    for (const id of ids) (this.#pieceOf.get(id) ?? this.#add(id)).deflated = undefined;
  }

  /** The gzip of the nodes' JSON. */
  pack(): Buffer {
    const parts = this.#pieces.map((piece, index) => (piece.deflated ??= this.#deflate(piece, index === 0)));
    parts.push(deflate(parts.length === 0 ? "{}" : "}", constants.Z_FINISH));
    const trailer = Buffer.alloc(8);
    trailer.writeUInt32LE(parts.reduce(checksumWith, 0));
    trailer.writeUInt32LE(parts.reduce((sum, { length }) => sum + length, 0) >>> 0, 4);
    return Buffer.concat([GZIP_HEADER, ...parts.map(({ bytes }) => bytes), trailer]);
  }

  #add(id: string): Piece {
    let piece = this.#pieces.at(-1);
    if (!piece || piece.ids.length >= NODES_PER_PIECE) this.#pieces.push((piece = { ids: [], deflated: undefined }));
    piece.ids.push(id);
    this.#pieceOf.set(id, piece);
    return piece;
  }

  #deflate({ ids }: Piece, isFirst: boolean): Deflated {
    const entries = ids.map((id) => `${JSON.stringify(id)}:${JSON.stringify(this.nodes[id])}`);
    return deflate((isFirst ? "{" : ",") + entries.join(","), constants.Z_SYNC_FLUSH);
  }
}

function deflate(text: string, finishFlush: number): Deflated {
  const plain = Buffer.from(text);
  // zlib's result is a view of a larger buffer, which a copy lets go.
  return { bytes: Buffer.from(deflateRawSync(plain, { finishFlush })), length: plain.length, checksum: crc32(plain) };
}

/** A CRC is linear, so that of two texts in a row follows from their own and from runs of zeros. */
function checksumWith(before: number, { length, checksum }: Deflated): number {
  return (acrossZeros(before, length) ^ acrossZeros(0, length) ^ checksum) >>> 0;
}

function acrossZeros(start: number, length: number): number {
  let checksum = start;
  for (let left = length; left > 0; left -= ZEROS.length) checksum = crc32(ZEROS.subarray(0, left), checksum);
  return checksum;
}
