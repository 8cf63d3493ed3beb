export function messageOf(error: unknown): string {
  // A connection that fails on every address of a host has its reasons inside, and no message of its own.
  if (error instanceof AggregateError && error.message === "") return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}

/** The code of a failed system call, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes(codeOf(error) ?? "");
}

/** For `catch`: a failure with one of these codes gives undefined, and any other is thrown on. */
export function ignoring(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

/** Undefined if `look` throws, for a question to which every failure means no. */
export function orUndefined<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** Runs `work`, and gives an error of this class instead of throwing it. */
export function catching<T, Caught>(errorClass: new (...args: never[]) => Caught, work: () => T): T | Caught {
  try {
    return work();
  } catch (error) {
    if (error instanceof errorClass) return error;
    throw error;
  }
}
