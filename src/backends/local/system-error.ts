import { constants } from "node:os";
import { hasCode, ignoring } from "../../util/errors.ts";

/** Out of blocks, of inodes or of quota. Node has no name for the last, and gives its number. */
export function isDiskFull(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const isOverQuota = "errno" in error && error.errno === -constants.errno.EDQUOT;
  return hasCode(error, "ENOSPC") || isOverQuota || isDiskFull(error.cause);
}

/** A failed write names no file. Any other error is returned as it is. */
export function namingFullDisk(error: unknown, path: string): unknown {
  return isDiskFull(error) ? new Error(`the disk that holds ${path} is full`, { cause: error }) : error;
}

/** Resolves to undefined if the file that the call needs does not exist. */
export function unlessMissing<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch(ignoring("ENOENT"));
}
