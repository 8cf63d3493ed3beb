// The workflows that are measured. Every step is one container that does nothing.
export const IMAGE = "busybox:1.37";
export const LAYER_WIDTH = 100;

const STEP = { name: "step", container: { image: IMAGE, command: ["true"] } };
const CAPTURING_STEP = {
  name: "step",
  container: { image: IMAGE, command: ["sh", "-c", "echo value > /tmp/out"] },
  outputs: { parameters: [{ name: "out", valueFrom: { path: "/tmp/out" } }] },
};

export function oneStep(): object {
  return { entrypoint: STEP.name, templates: [STEP] };
}

export function chain(length: number, { captures = false } = {}): object {
  const steps = Array.from({ length }, (_, index) => [{ name: `s${index}`, template: STEP.name }]);
  return { entrypoint: "main", templates: [{ name: "main", steps }, captures ? CAPTURING_STEP : STEP] };
}

export function fanOut(width: number): object {
  const steps = [[{ name: "item", template: STEP.name, withSequence: { count: String(width) } }]];
  return { entrypoint: "main", templates: [{ name: "main", steps }, STEP] };
}

/** Each task depends on two of the layer before it. */
export function layeredDag(size: number): object {
  const tasks = Array.from({ length: size }, (_, index) => {
    const above = index - LAYER_WIDTH;
    const beside = above - (index % LAYER_WIDTH) + ((index + 1) % LAYER_WIDTH);
    return { name: `t${index}`, template: STEP.name, ...(above >= 0 && { dependencies: [`t${above}`, `t${beside}`] }) };
  });
  return { entrypoint: "main", templates: [{ name: "main", dag: { tasks } }, STEP] };
}
