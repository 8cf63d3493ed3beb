// What the open teardowns still need: the pods of their tries, the claims that they mount, and their input artifacts.
import { keyOf } from "../../model/children/address.ts";
import type { ChildKey } from "../../model/children/child.ts";
import { type EntryOfKind, isClosed } from "../../model/run/ledger.ts";
import { podNameOf } from "../../model/run/pod-name.ts";
import { hasEnded, hasPod, isHeldBack, type NodeStatus } from "../../model/run/stored-run.ts";
import type { RunState } from "../state/run-state.ts";
import { OWED, type Plan, type Settler } from "./settler.ts";

type Teardown = EntryOfKind<"Teardown">;

interface Try {
  readonly nodes: Readonly<Record<string, NodeStatus>>;
  readonly isOwed: boolean;
}

export class TeardownNeeds {
  readonly #state: RunState;
  readonly #settler: Settler;
  /** By the key of a teardown: its latest try. */
  readonly #tries = new Map<string, Try>();
  readonly #nodes = new Map<ChildKey, { node: NodeStatus; isOpen: boolean }>();
  readonly #underWay = new Set<string>();
  /** By the key of a claim: the open teardowns that may mount it, which are at least one. */
  readonly #mounters = new Map<ChildKey, Set<string>>();
  /** The entries that were told to stay. */
  readonly #held = new Set<string>();
  /** By the kind and the name of a thing. Made when it is asked for. */
  #users: Map<string, Teardown> | undefined;

  constructor(state: RunState, settler: Settler) {
    this.#state = state;
    this.#settler = settler;
    for (const [key, { kind }] of state.ledger.entries()) if (kind === "Teardown") this.#changed(key);
    state.ledger.watch((key) => key.startsWith("Teardown/") && this.#changed(key));
  }

  /** The node of a teardown's pod. Undefined once a later try has replaced it. */
  nodeOf(pod: ChildKey): { node: NodeStatus; isOpen: boolean } | undefined {
    return this.#nodes.get(pod);
  }

  /** The claims that an open teardown may mount. The entry of each is woken when it comes or goes. */
  get claims(): ReadonlyMap<ChildKey, unknown> {
    return this.#mounters;
  }

  /** Why a claim, a budget or an artifact must stay for now, if it must. Its entry is woken when that may have changed. */
  holdOn(key: string): Plan | undefined {
    const { kind, name } = this.#state.ledger.get(key) ?? {};
    const isAnyUnderWay = this.#underWay.size > 0;
    const user = isAnyUnderWay ? undefined : (this.#users ??= this.#findUsers()).get(`${kind}/${name}`);
    if (!isAnyUnderWay && !user) return undefined;
    this.#held.add(key);
    if (!user) return OWED;
    return { state: user.state === "retained" ? "retained" : "owed", reason: `the teardown of ${user.name} needs it` };
  }

  #changed(key: string): void {
    const { ledger, record } = this.#state;
    const entry = ledger.get(key);
    const isOwed = entry !== undefined && !isClosed(entry);
    const nodes = (entry?.kind === "Teardown" && entry.run?.nodes) || {};
    this.#noteTry(key, { nodes, isOwed });
    this.#noteClaims(key, (isOwed && entry.kind === "Teardown" && entry.claims) || []);

    const isDue = entry?.state === "owed" || (entry?.state === "retained" && record.isDeleting);
    if (isDue || (isOwed && !Object.values(nodes).every(hasEnded))) this.#underWay.add(key);
    else this.#underWay.delete(key);
    this.#users = undefined;
    if (this.#underWay.size > 0) return;
    for (const held of this.#held) this.#settler.wake(held);
    this.#held.clear();
  }

  /** Only the pods whose nodes have changed are looked at again, since a try may have many. */
  #noteTry(key: string, latest: Try): void {
    const { nodes, isOwed } = latest;
    const former = this.#tries.get(key) ?? { nodes: {}, isOwed };
    this.#tries.set(key, latest);
    const note = (node: NodeStatus, isCurrent: boolean): void => {
      if (!hasPod(node)) return;
      const pod: ChildKey = `Pod/${podNameOf(this.#state.record.run.metadata.name, node)}`;
      if (isCurrent && !isHeldBack(node)) this.#nodes.set(pod, { node, isOpen: isOwed && !hasEnded(node) });
      else this.#nodes.delete(pod);
      this.#settler.wake(pod);
    };
    for (const node of Object.values(former.nodes)) if (!nodes[node.id]) note(node, false);
    for (const node of Object.values(nodes)) {
      if (node !== former.nodes[node.id] || isOwed !== former.isOwed) note(node, true);
    }
  }

  #noteClaims(key: string, names: readonly string[]): void {
    const claims = names.map((name): ChildKey => `PersistentVolumeClaim/${name}`);
    for (const claim of new Set([...this.#mounters.keys(), ...claims])) {
      const mounters = this.#mounters.get(claim) ?? new Set();
      if (claims.includes(claim)) mounters.add(key);
      else mounters.delete(key);
      if (this.#mounters.has(claim) === mounters.size > 0) continue;
      if (!this.#mounters.delete(claim)) this.#mounters.set(claim, mounters);
      this.#settler.wake(claim);
    }
  }

  #findUsers(): Map<string, Teardown> {
    const users = new Map<string, Teardown>();
    for (const [, teardown] of this.#state.ledger.open("Teardown")) {
      const claims = (teardown.claims ?? []).map((name) => `PersistentVolumeClaim/${name}`);
      const keys = (teardown.inputs?.artifacts ?? []).flatMap((input) => withFolders(keyOf(input) ?? ""));
      for (const thing of [...claims, ...keys.map((key) => `Artifact/${key}`)]) {
        if (users.get(thing)?.state !== "retained") users.set(thing, teardown);
      }
    }
    return users;
  }
}

/** An input may be a part of an artifact, which a `subPath` picks. */
function withFolders(key: string): string[] {
  return [
    key,
    ...Array.from(key.matchAll(/\//g)).flatMap(({ index }) => [key.slice(0, index), key.slice(0, index + 1)]),
  ];
}
