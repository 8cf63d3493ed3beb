export function messageOf(error: unknown): string {
  // A connection that fails on every address of a host has its reasons inside, and no message of its own.
  if (error instanceof AggregateError && error.message === "") return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}
