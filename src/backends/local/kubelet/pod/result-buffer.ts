import { type CapturedFile, capturedText, MAX_RESULT_BYTES } from "../../../../model/children/capture.ts";

/** Keeps a step's standard output for as long as it fits a result. */
export class ResultBuffer {
  readonly #chunks: Buffer[] = [];
  #seenBytes = 0;

  add(chunk: Buffer): void {
    this.#seenBytes += chunk.length;
    if (this.#seenBytes <= MAX_RESULT_BYTES) this.#chunks.push(chunk);
  }

  result(): CapturedFile {
    return this.#seenBytes > MAX_RESULT_BYTES ? { problem: "too-large" } : capturedText(Buffer.concat(this.#chunks));
  }
}
