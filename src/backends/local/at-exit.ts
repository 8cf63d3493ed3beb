// One listener for all: Node warns at the eleventh, and a program may have any number of runs.
const duties = new Set<() => void>();

function doAll(): void {
  for (const duty of duties) duty();
}

/** Returns a function that calls it off. */
export function atExit(duty: () => void): () => void {
  if (duties.size === 0) process.on("exit", doAll);
  duties.add(duty);
  return () => {
    duties.delete(duty);
    if (duties.size === 0) process.off("exit", doAll);
  };
}
