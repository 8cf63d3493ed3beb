import { byteStream } from "../tree.ts";
import type { Store } from "./store.ts";

export function rawStore(data: string): Store {
  const refuse = (): Promise<never> => Promise.reject(new Error("a raw artifact can only be an input"));
  return {
    description: "its raw data",
    read: () => Promise.resolve(byteStream([Buffer.from(data)])),
    list: refuse,
    write: refuse,
    remove: refuse,
  };
}
