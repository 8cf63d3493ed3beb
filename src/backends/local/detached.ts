// The entry point of the process that `runner.ts` starts.
import { ActionRefusal } from "../../model/errors.ts";
import { messageOf } from "../../util/errors.ts";
import { OwnedRun } from "./owned-run.ts";
import type { Order, Receipt } from "./runner.ts";
import { chooseRuntime } from "./runtimes/choose.ts";
import { driveOptionsOf, startRun } from "./start.ts";

const UNWATCHED = { report: () => {}, onOutput: () => {} };

const runs = new Set<OwnedRun>();
let ordersInHand = 0;

function answer(receipt: Receipt): Promise<unknown> {
  // The callback also takes the error if the asker has gone.
  return new Promise((resolve) => process.send?.(receipt, undefined, {}, resolve));
}

async function own(order: Order): Promise<OwnedRun> {
  const { home, setup, supplied } = order;
  const runtime = await chooseRuntime(setup.runtime, { home, mixesNetworks: setup.mixesNetworks });
  const plan = { runtime, setup, supplied };
  if ("run" in order) return startRun(home, order.run, plan, UNWATCHED);
  return OwnedRun.resetForRetry(order.entry, order.edit, setup, driveOptionsOf(plan, UNWATCHED));
}

async function carryOut(id: number, order: Order): Promise<void> {
  try {
    const owned = await own(order);
    runs.add(owned);
    await Promise.all([answer({ id, stored: owned.stored }), owned.drive()]).finally(() => runs.delete(owned));
  } catch (error) {
    await answer({ id, error: messageOf(error), isRefusal: error instanceof ActionRefusal });
  }
}

function endIfDone(): void {
  if (ordersInHand === 0 && !process.connected) process.exit();
}

process.on("message", ({ id, order }: { id: number; order: Order }) => {
  ordersInHand++;
  void carryOut(id, order).finally(() => {
    ordersInHand--;
    endIfDone();
  });
});
process.on("disconnect", endIfDone);
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => {
    if (process.connected) process.disconnect();
    for (const run of runs) void run.change({ change: "stop" }).catch(() => run.halt());
  });
}
