/** After a failure nothing more is begun, and that is thrown once all that was under way has ended. */
export async function forEachAtOnce<T>(
  items: Iterable<T> | AsyncIterable<T>,
  limit: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  const queue = (async function* () {
    yield* items;
  })();
  const failures: unknown[] = [];
  const drain = async (): Promise<void> => {
    // Leaving the loop closes the queue for all.
    for await (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: limit }, () => drain().catch((error: unknown) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
}
