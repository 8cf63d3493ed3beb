// One listener for all: Node warns at the eleventh, and a program may have any number of runs.
const callbacks = new Set<() => void>();

function callAll(): void {
  for (const callback of callbacks) callback();
}

/** Returns a function that removes the callback. */
export function atExit(callback: () => void): () => void {
  if (callbacks.size === 0) process.on("exit", callAll);
  callbacks.add(callback);
  return () => {
    callbacks.delete(callback);
    if (callbacks.size === 0) process.off("exit", callAll);
  };
}
