// Gives up what a local run owes. Its owner is asked; a run that has none is taken over, and its cleanup carried on.
import { existsSync } from "node:fs";
import { applyRequest } from "../../engine/edits/requests.ts";
import type { Report } from "../../model/feedback.ts";
import type { Abandonment, ChangeEffect } from "../../model/run/actions.ts";
import { messageOf } from "../../util/errors.ts";
import { journalPathOf, type RunEntry, unmarkEnded, workFolderOf } from "./home.ts";
import { reapRun } from "./kubelet/reap.ts";
import { finishRun, type Means } from "./recovery.ts";
import { checkFormat } from "./store/journal.ts";
import { Ownership } from "./store/ownership.ts";
import { askOwner } from "./store/requests.ts";
import { LocalRunStore } from "./store/run-store.ts";

export async function abandon(
  entry: RunEntry,
  request: Abandonment,
  means: Means,
  report: Report,
): Promise<ChangeEffect> {
  await checkFormat(journalPathOf(entry));
  let ownership: Ownership | undefined;
  // An owner that is letting go gives no answer.
  while (!(ownership = await Ownership.claim(entry.folder))) {
    if (!existsSync(entry.folder)) return "gone";
    const acceptance = await askOwner(entry.folder, request);
    acceptance?.hangUp();
    if (acceptance) return "changed";
  }
  let store: LocalRunStore | undefined;
  try {
    store = await LocalRunStore.open(journalPathOf(entry));
    if (!store || store.isGone) return "gone";
    await store.edit((run) => applyRequest(run, request, Date.now()));
    await unmarkEnded(entry);
    try {
      await reapRun(workFolderOf(entry));
      await finishRun({ ...entry, ending: undefined }, ownership, store, means);
    } catch (error) {
      report({ severity: "warning", message: `${entry.name} is not cleaned up yet: ${messageOf(error)}` });
    }
    return "changed";
  } finally {
    await store?.close();
    ownership.release();
  }
}
