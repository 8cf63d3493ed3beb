/** Takes a stream apart by length, holding on to little more than one chunk. */
export class ByteReader {
  readonly #chunks: AsyncIterator<Buffer>;
  #held: Buffer = Buffer.alloc(0);

  constructor(source: AsyncIterable<Buffer>) {
    this.#chunks = source[Symbol.asyncIterator]();
  }

  /** Leaves them to be read again. Gives fewer only at the end. */
  async peek(length: number): Promise<Buffer> {
    while (this.#held.length < length) {
      const next = await this.#chunks.next();
      if (next.done) break;
      this.#held = this.#held.length === 0 ? next.value : Buffer.concat([this.#held, next.value]);
    }
    return this.#held.subarray(0, length);
  }

  /** By default, all that is left. */
  async *stream(length = Infinity): AsyncGenerator<Buffer> {
    for (let left = length; left > 0;) {
      if ((await this.peek(1)).length === 0) {
        if (length === Infinity) return;
        throw new Error("the archive is cut short");
      }
      const chunk = this.#held.subarray(0, Math.min(left, this.#held.length));
      this.#held = this.#held.subarray(chunk.length);
      left -= chunk.length;
      yield chunk;
    }
  }

  async read(length: number): Promise<Buffer> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.stream(length)) chunks.push(chunk);
    return Buffer.concat(chunks);
  }

  async skip(length = Infinity): Promise<void> {
    for await (const _ of this.stream(length));
  }
}
