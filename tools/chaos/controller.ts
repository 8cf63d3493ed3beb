// controller.ts NAMESPACE WORLD
// The built controller, with a plugin that does chores in the outside world without a pod.
import { z } from "zod";
import type * as Library from "../../src/library/index.ts";
import { STAND_IN_IMAGE_SETTINGS } from "../testcluster/stand-ins.ts";
import { PLUGIN } from "./builders.ts";
import { World } from "./world.ts";

const CHORE_MS = { make: 1000, remove: 300 };

const choreSchema = z.object({ action: z.enum(["make", "remove"]), thing: z.string(), failures: z.string() });
const [namespace, folder] = z.tuple([z.string(), z.string()]).parse(process.argv.slice(2));
const world = new World(folder);
const begun = new Set<string>();

/** It undoes nothing when it is aborted or finalized, so only a teardown removes a thing. */
const plugin: Library.TaskPlugin = {
  handle({ id, workflow, config }) {
    const chore = choreSchema.parse(config);
    if (begun.has(id)) return { phase: world.finish(workflow.name, chore) ? "Succeeded" : "Failed" };
    begun.add(id);
    world.begin(workflow.name, chore);
    return { phase: "Running", recheckAfterMs: CHORE_MS[chore.action] };
  },
  abort: () => undefined,
  finalize: () => undefined,
};

const { serve } = (await import(new URL("../../dist/index.js", import.meta.url).href)) as typeof Library;
await serve({
  namespace,
  config: { images: STAND_IN_IMAGE_SETTINGS },
  plugins: { [PLUGIN]: plugin },
  signal: new AbortController().signal,
  onLog: (level, msg, fields) => console.log(JSON.stringify({ time: new Date(), level, msg, ...fields })),
});
