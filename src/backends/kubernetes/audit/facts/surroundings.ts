// What a rule may ask about the rest of the cluster.
import type { LedgerEntry } from "../../../../model/run/ledger.ts";
import { append } from "../../../../util/lists.ts";
import { type Kind, POD, RECORD } from "./kinds.ts";
import type { OwnerLink } from "./owner-link.ts";
import type { Reader } from "./reader.ts";
import { readSubject, type Subject } from "./subject.ts";

/** `"replaced"` is gone too: another object has its name. */
export type Owner = Subject | "gone" | "replaced" | "unreadable";

export interface Surroundings {
  ownerOf(link: OwnerLink, namespace: string): Promise<Owner>;
  /** Undefined unless every pod of the namespace was read. */
  podsIn(namespace: string): Promise<PodIndex | undefined>;
  /** Of the ledger of a run of Wakeless's. Undefined if its record could not be read. */
  openEntriesOf(namespace: string, runUid: string): Promise<readonly LedgerEntry[] | undefined>;
}

export class PodIndex {
  readonly #pods = new Map<string, Subject[]>();

  constructor(pods: readonly Subject[]) {
    for (const subject of pods) {
      const { namespace, owner, pod } = subject;
      for (const claim of new Set(pod?.claims)) append(this.#pods, `claim/${namespace}/${claim}`, subject);
      if (pod?.isLive && typeof owner === "object")
        append(this.#pods, keyOf(owner.kind, namespace, owner.name), subject);
    }
  }

  naming(claim: Subject): readonly Subject[] {
    return this.#pods.get(`claim/${claim.namespace}/${claim.name}`) ?? [];
  }

  liveUnder(run: Subject): readonly Subject[] {
    const pods = this.#pods.get(keyOf(run.kind, run.namespace, run.name)) ?? [];
    return pods.filter(({ owner }) => typeof owner === "object" && leadsTo(owner, run));
  }
}

export function keyOf(kind: Kind, namespace: string, name: string): string {
  return `${kind.name}/${namespace}/${name}`;
}

export function leadsTo(link: OwnerLink, namesake: Subject): boolean {
  return link.uid === undefined || link.uid === namesake.uid;
}

/** Asks the API server, once for each answer. */
export function askingAfresh(reader: Reader, onFailure: (kind: Kind, error: unknown) => void): Surroundings {
  const owners = new Map<string, Promise<Owner>>();
  const ledgers = new Map<string, Promise<LedgerEntry[] | undefined>>();
  const fetchOwner = async ({ kind, name }: OwnerLink, namespace: string): Promise<Owner> => {
    try {
      const object = await reader.get(kind, namespace, name);
      return object === undefined ? "gone" : readSubject(kind, object);
    } catch (error) {
      onFailure(kind, error);
      return "unreadable";
    }
  };
  return {
    async ownerOf(link, namespace) {
      const key = keyOf(link.kind, namespace, link.name);
      const answer = owners.get(key) ?? fetchOwner(link, namespace);
      owners.set(key, answer);
      const owner = await answer;
      return typeof owner === "string" || leadsTo(link, owner) ? owner : "replaced";
    },
    openEntriesOf(namespace, runUid) {
      const key = keyOf(RECORD, namespace, runUid);
      const answer =
        ledgers.get(key) ??
        reader.openEntriesOf(namespace, runUid).catch((error: unknown) => {
          onFailure(RECORD, error);
          return undefined;
        });
      ledgers.set(key, answer);
      return answer;
    },
    async podsIn(namespace) {
      const { subjects, failure } = await reader.list(POD, { namespace });
      if (failure === undefined) return new PodIndex(subjects);
      onFailure(POD, failure);
      return undefined;
    },
  };
}
