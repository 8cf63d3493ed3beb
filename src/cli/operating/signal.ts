const SIGNAL_STATUS = { SIGINT: 130, SIGTERM: 143 } as const;

/** The first SIGINT or SIGTERM aborts, with its name as the reason, so that a lease can be released before the exit. */
export function abortOnSignal(): { signal: AbortSignal; exitStatus: () => number } {
  const interruption = new AbortController();
  let exitStatus = 0;
  for (const [name, status] of Object.entries(SIGNAL_STATUS)) {
    process.on(name, () => {
      exitStatus ||= status;
      interruption.abort(name);
    });
  }
  return { signal: interruption.signal, exitStatus: () => exitStatus };
}
