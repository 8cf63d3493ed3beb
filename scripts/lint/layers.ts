// Which folder of src/ may import which. docs/architecture.md gives the job of each.

export interface Import {
  /** Both are paths from the repository's root. */
  readonly from: string;
  readonly to: string;
  readonly isTypeOnly: boolean;
}

/** By entry of a folder: the other entries that it may import. `type x` allows only the types of `x`. */
type Layers = Readonly<Record<string, readonly string[]>>;

/** Each may import those before it. */
function inOrder(...entries: string[]): Layers {
  return Object.fromEntries(entries.map((entry, index) => [entry, entries.slice(0, index)]));
}

const MODEL = ["util", "expression", "model"];
const BENEATH_BACKENDS = [...MODEL, "engine", "reconciler", "kube", "locations", "archive", "executor"];

const BACKEND_TYPES = ["type backend.ts", "type host.ts"];

const LAYERS: Readonly<Record<string, Layers>> = {
  src: {
    ...inOrder(...MODEL, "engine", "reconciler"),
    kube: ["util"],
    locations: MODEL,
    archive: MODEL,
    executor: [...MODEL, "kube", "locations"],
    backends: BENEATH_BACKENDS,
    views: [...MODEL, "engine"],
    service: [...MODEL, "engine", "reconciler", "archive", "backends", "views"],
    server: ["util", "model", "views", "service"],
    web: ["util", "type model", "views", "type server"],
    // The command is also the entry point of our own image, in which it runs the executor.
    cli: [...MODEL, "views", "service", "server", "executor"],
    library: ["util", "model", "service"],
  },
  "src/backends": { "backend.ts": [], "host.ts": ["type backend.ts"], kubernetes: BACKEND_TYPES, local: BACKEND_TYPES },
  "src/engine": inOrder(
    "state",
    "scope",
    "verdict",
    "cleanup",
    "context",
    "tasks",
    "policies",
    "graph",
    "job",
    "teardown",
    "edits",
    "lifecycle",
    "schedule",
    "events",
    "engine.ts",
  ),
};

/** An import, as an arrow between two entries of the innermost folder that holds both of its ends. */
interface Arrow extends Import {
  readonly folder: string;
  readonly source: string;
  readonly target: string;
}

function arrowOf(found: Import): Arrow {
  const [from, to] = [found.from.split("/"), found.to.split("/")];
  const depth = from.findIndex((part, index) => part !== to[index]);
  return { ...found, folder: from.slice(0, depth).join("/"), source: from[depth] ?? "", target: to[depth] ?? "" };
}

function isAllowed(layers: Layers, { source, target, isTypeOnly }: Arrow): boolean {
  return layers[source]?.some((entry) => entry === target || (isTypeOnly && entry === `type ${target}`)) ?? false;
}

function closesCycle(arrows: readonly Arrow[], { source, target }: Arrow): boolean {
  const reached = new Set([target]);
  for (const entry of reached) for (const next of arrows) if (next.source === entry) reached.add(next.target);
  return reached.has(source);
}

/** A folder that is not listed above has no fixed order, but none of its subfolders may be part of a cycle. */
export function layerViolations(imports: readonly Import[]): string[] {
  const arrows = imports.filter(({ from, to }) => from.startsWith("src/") && to !== "package.json").map(arrowOf);
  return arrows.flatMap((arrow) => {
    const { from, to, folder, source, target } = arrow;
    const layers = folder === "" ? {} : LAYERS[folder];
    if (layers) return isAllowed(layers, arrow) ? [] : `${from} imports ${to}, but ${source} may not import ${target}`;
    const isBetweenFiles = source.includes(".") && target.includes(".");
    if (
      isBetweenFiles ||
      !closesCycle(
        arrows.filter((each) => each.folder === folder),
        arrow,
      )
    )
      return [];
    return `${from} imports ${to}, which puts ${source} and ${target} in a cycle`;
  });
}
