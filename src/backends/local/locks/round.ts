// Puts the table to the same lock manager that a controller uses, so that every process comes to the same order.
import type { LockAnswer } from "../../../model/run/locks.ts";
import type { Limit, Semaphore } from "../../../reconciler/locks/limits.ts";
import { LockManager } from "../../../reconciler/locks/lock-manager.ts";
import type { Account } from "./table.ts";

/** The answers for the waiting tickets of `own`, by holder. Other runs' answers are for their own processes to take. */
export function serveRound(
  accounts: readonly Account[],
  own: Account,
  ownLimitOf: (semaphore: Semaphore) => Limit,
): Map<string, LockAnswer> {
  // Each run brings its own ConfigMaps. Where they disagree, nobody's limit is exceeded.
  const limitOf = (semaphore: Semaphore): Limit => {
    const lock = `${semaphore.namespace}/ConfigMap/${semaphore.name}/${semaphore.key}`;
    const isOwn = own.tickets.some(({ locks }) => locks.includes(lock));
    const limits = accounts.flatMap((account) => account.limits[lock] ?? []);
    return limits.length === 0 || (isOwn && own.limits[lock] === undefined)
      ? ownLimitOf(semaphore)
      : Math.min(...limits);
  };
  const due = new Set<() => void>();
  const manager = new LockManager({
    clock: {
      after(_, callback) {
        due.add(callback);
        return () => void due.delete(callback);
      },
    },
    followLimit(semaphore, onLimit) {
      onLimit(limitOf(semaphore));
      return () => {};
    },
  });

  const answers = new Map<string, LockAnswer>();
  for (const account of accounts) {
    const open = manager.sessionsOf({ uid: account.run, name: account.run, namespace: "" });
    const session = open((holder, answer) => {
      if (account === own) answers.set(holder, answer);
    });
    for (const ticket of account.tickets) {
      if (ticket.isHeld) session.hold(ticket);
      else session.request(ticket);
    }
  }
  manager.open();
  // A set's iterator also visits what is added meanwhile.
  for (const callback of due) callback();
  manager.stop();
  return answers;
}
