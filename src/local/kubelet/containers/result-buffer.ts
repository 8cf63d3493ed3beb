import { type CapturedOutputs, MAX_RESULT_BYTES } from "../../../engine/children/capture.ts";

/** Keeps the end of a step's standard output, in bounded memory. */
export class ResultBuffer {
  #chunks: Buffer[] = [];
  #keptBytes = 0;
  #seenBytes = 0;

  add(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#keptBytes += chunk.length;
    this.#seenBytes += chunk.length;
    if (this.#keptBytes < 4 * MAX_RESULT_BYTES) return;
    this.#chunks = [this.#end()];
    this.#keptBytes = MAX_RESULT_BYTES;
  }

  result(): CapturedOutputs["result"] {
    const end = this.#end();
    const cut = this.#seenBytes > MAX_RESULT_BYTES;
    // The cut may fall inside a character.
    const start = cut
      ? Math.max(
          0,
          end.subarray(0, 4).findIndex((byte) => byte >> 6 !== 0b10),
        )
      : 0;
    return { content: end.toString("utf8", start), cut };
  }

  #end(): Buffer {
    return Buffer.concat(this.#chunks).subarray(-MAX_RESULT_BYTES);
  }
}
