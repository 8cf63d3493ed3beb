import { Cancellation } from "../../context/cancellation.ts";
import type { RunState } from "../../state/run-state.ts";
import { runTask } from "../task.ts";
import { isEngaged } from "./engagement.ts";
import { pluginTask } from "./plugin-task.ts";

/** Aborts and finalizes the plugin tasks that the graph has left open, which it does only if it is cut short. */
export function windUpPlugins(state: RunState, why: string, mayGiveUp: boolean, done: () => void): void {
  const open = [...state.nodes.all()].filter(isEngaged);
  let unfinished = open.length;
  if (unfinished === 0) return done();
  const work = new Cancellation();
  work.cancel({ message: why });
  for (const { name, displayName = name, boundaryID } of open) {
    const place = { name, displayName, boundaryID, within: undefined, predecessors: () => [] };
    const site = { frame: { run: { ...state, work }, cancellation: work }, place, nodeFields: {} };
    runTask(site, pluginTask(state, undefined, mayGiveUp), () => {
      if (--unfinished === 0) done();
    });
  }
}
