// At most one process owns a run's folder at a time.
//
// An owner listens on a socket in the folder. The kernel closes it however the process ends, so a refused connection
// proves that the owner is gone, and no process ID is involved. To become the owner, a process that is already
// listening links its socket as `owner.N+1` after it has seen `owner.N` dead. Only one can create that link, and links
// stay as long as the folder does, so a number is never used twice.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readdir, rm, stat, symlink } from "node:fs/promises";
import { connect, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { hasCode, ignoring } from "../../../util/errors.ts";
import { unlessMissing } from "../system-error.ts";

const CLAIM_NAME = /^owner\.(\d+)$/;
/** macOS has the lowest limit. A longer address is cut short without an error. */
const MAX_ADDRESS_BYTES = 103;
const NOBODY_LISTENS = ["ECONNREFUSED", "ENOENT", "ECONNRESET"];

async function withAddress<T>(folder: string, name: string, use: (address: string) => Promise<T>): Promise<T> {
  const address = join(folder, name);
  if (Buffer.byteLength(address) <= MAX_ADDRESS_BYTES) return use(address);
  // Not TMPDIR, which may be as long.
  const detour = await mkdtemp("/tmp/wakeless-");
  try {
    await symlink(folder, join(detour, "run"));
    return await use(join(detour, "run", name));
  } finally {
    await rm(detour, { recursive: true, force: true });
  }
}

async function lastClaimIn(folder: string): Promise<number> {
  const names = (await unlessMissing(readdir(folder))) ?? [];
  return Math.max(0, ...names.map((name) => Number(CLAIM_NAME.exec(name)?.[1] ?? 0)));
}

function connectToClaim(folder: string, claim: number): Promise<Socket | undefined> {
  return withAddress(folder, `owner.${claim}`, async (address) => {
    // An error closes the socket, which is all that its users need to know.
    const socket = connect(address).on("error", () => {});
    await once(socket, "connect");
    return socket;
  }).catch(ignoring(...NOBODY_LISTENS));
}

async function isAlive(folder: string, claim: number): Promise<boolean> {
  if (claim === 0) return false;
  try {
    return (await connectToClaim(folder, claim))?.destroy() !== undefined;
  } catch (error) {
    // The queue of a suspended owner is full.
    if (hasCode(error, "EAGAIN")) return true;
    throw error;
  }
}

/** Undefined if the folder has no living owner. The connection closes when the owner lets go. */
export async function connectToOwner(folder: string): Promise<Socket | undefined> {
  return connectToClaim(folder, await lastClaimIn(folder));
}

export async function hasOwner(folder: string): Promise<boolean> {
  return isAlive(folder, await lastClaimIn(folder));
}

export class Ownership {
  readonly #server: Server = createServer((socket) => this.#accept(socket));
  readonly #connections = new Set<Socket>();
  #serve: ((socket: Socket) => void) | undefined;

  private constructor() {}

  /** Undefined if a living process owns the folder, or the folder is gone. */
  static async claim(folder: string): Promise<Ownership | undefined> {
    const last = await lastClaimIn(folder);
    if (await isAlive(folder, last)) return undefined;

    const ownership = new Ownership();
    const socketName = `${randomBytes(4).toString("hex")}.sock`;
    try {
      await withAddress(folder, socketName, (address) => once(ownership.#server.listen(address), "listening"));
      await symlink(socketName, join(folder, `owner.${last + 1}`));
      return ownership;
    } catch (error) {
      ownership.release();
      // Listening in a folder that is gone is reported as a lack of permission.
      if (hasCode(error, "EEXIST") || (await unlessMissing(stat(folder))) === undefined) return undefined;
      throw error;
    }
  }

  /** Hands over every connection, also those that have been waiting. */
  serve(onConnection: (socket: Socket) => void): void {
    this.#serve = onConnection;
    for (const socket of this.#connections) onConnection(socket);
  }

  release(): void {
    this.#server.close();
    for (const socket of this.#connections) socket.destroy();
  }

  #accept(socket: Socket): void {
    this.#connections.add(socket);
    socket.on("error", () => {}).on("close", () => this.#connections.delete(socket));
    this.#serve?.(socket);
  }
}
