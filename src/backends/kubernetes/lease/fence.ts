import type { ApiResponse, Transport } from "../../../kube/transport.ts";
import type { Term } from "./term.ts";

/** A transport that sends nothing once the term has ended. */
export function fenced(transport: Transport, term: Pick<Term, "isHeld">): Transport {
  const whileHeld = (send: () => Promise<ApiResponse>): Promise<ApiResponse> =>
    term.isHeld() ? send() : Promise.reject(new Error("this controller no longer holds the lease"));
  return {
    request: (request) => whileHeld(() => transport.request(request)),
    stream: (request, onLine) => whileHeld(() => transport.stream(request, onLine)),
    close: () => transport.close(),
  };
}
