// Events, and the runs that they start.
//
// A delivery that has an ID starts one run for each binding, however often it comes:
// 1. The run's name is made from the delivery, so a second create fails while the first run exists.
// 2. The binding then notes the delivery, which outlasts the run. Only after that is the sender answered.
import { createHash } from "node:crypto";
import { eventScope, type IncomingEvent, runForEvent } from "../../engine/events/binding.ts";
import { attempt, ExpressionError } from "../../expression/errors.ts";
import type { Scope } from "../../expression/scope.ts";
import type { CatalogName, CatalogObject } from "../../model/catalog.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { readEventBinding } from "../../model/manifest/check.ts";
import { Findings } from "../../model/manifest/findings.ts";
import { describeProblem, isError } from "../../model/manifest/problem.ts";
import { MAX_RUN_NAME_LENGTH } from "../../model/manifest/rules/names.ts";
import { hasReason, UsageError } from "../../model/service-errors.ts";
import { messageOf } from "../../util/errors.ts";
import { FairQueue } from "../../util/fair-queue.ts";
import { editInCatalog, listCatalog } from "./catalog.ts";
import { createRun } from "./runs.ts";
import { Session } from "./session.ts";

const MAX_DELIVERIES_NOTED = 2000;
const DIGEST_LENGTH = 12;
/** Of a client of our own or GitLab, of GitHub, of an older GitLab, of Bitbucket, and of Bitbucket Data Center. */
const ID_HEADERS = ["idempotency-key", "x-github-delivery", "x-gitlab-event-uuid", "x-request-uuid", "x-request-id"];

/** So that a burst of deliveries does not race for its bindings. */
const notes = new FairQueue(1);

function deliveriesOf({ metadata }: CatalogObject): string[] {
  return metadata.annotations?.[ANNOTATION.deliveries]?.split(" ") ?? [];
}

/** With the payload, since a sender or a proxy may give different events one ID. */
function digestOf({ metadata }: CatalogObject, { headers, discriminator, payload }: IncomingEvent): string | undefined {
  const id = ID_HEADERS.map((name) => headers[name]).find(Boolean);
  if (id === undefined) return undefined;
  const hash = createHash("sha256")
    .update(JSON.stringify([metadata.uid, id, discriminator]))
    .update(payload)
    .digest();
  return hash.readBigUInt64BE().toString(36).padStart(DIGEST_LENGTH, "0").slice(-DIGEST_LENGTH);
}

/** With the server's own rights: a sender needs none to change a binding. */
function note({ site }: Session, name: CatalogName, digest: string): Promise<unknown> {
  const noted = (binding: CatalogObject): CatalogObject => {
    const latest = [...new Set([...deliveriesOf(binding), digest])].slice(-MAX_DELIVERIES_NOTED);
    const annotations = { ...binding.metadata.annotations, [ANNOTATION.deliveries]: latest.join(" ") };
    return { ...binding, metadata: { ...binding.metadata, annotations } };
  };
  return notes.run(`${name.namespace}/${name.name}`, () => editInCatalog(site.host.own.catalog, name, noted));
}

async function dispatch(session: Session, stored: CatalogObject, event: IncomingEvent, scope: Scope): Promise<void> {
  const { namespace } = event;
  const digest = digestOf(stored, event);
  if (digest !== undefined && deliveriesOf(stored).includes(digest)) return;
  const findings = new Findings();
  const binding = readEventBinding(findings, stored);
  if (!binding) throw new UsageError(findings.problems.filter(isError).map(describeProblem).join("; "));
  const run = runForEvent(binding, scope);
  if (!run) return;
  if (digest === undefined) return createRun(session, run, { namespace }).then(() => undefined);

  const { generateName = "", name = generateName.slice(0, MAX_RUN_NAME_LENGTH - DIGEST_LENGTH) + digest } =
    run.metadata;
  const key = { kind: "WorkflowEventBinding", namespace, name: stored.metadata.name } as const;
  const overrides = { name, annotations: { [ANNOTATION.delivery]: digest } };
  await createRun(session, run, { namespace, overrides }).catch(async (error: unknown) => {
    if (!hasReason(error, "Conflict")) throw error;
    // A name that the binding has chosen may be another run's, and a busy quota answers with a conflict too.
    const own = new Session(session.site, session.site.host.own);
    const namesake = await own.runsIn(namespace).get({ namespace, name });
    if (namesake?.metadata.annotations?.[ANNOTATION.delivery] === digest) return;
    // The first run may have expired just now.
    const latest = await own.catalog.get(key);
    if (!latest || !deliveriesOf(latest).includes(digest)) throw error;
  });
  await note(session, key, digest);
}

/** Resolves once every run is stored, to what went wrong. A binding that fails keeps no other back. */
export async function deliver(session: Session, event: IncomingEvent): Promise<string[]> {
  const bindings = await listCatalog(session, "WorkflowEventBinding", event.namespace);
  const scope = attempt(() => eventScope(event, { now: Date.now, random: Math.random }));
  if (scope instanceof ExpressionError) throw new UsageError(`the event must be JSON: ${scope.message}`);
  const faults: string[] = [];
  for (const binding of bindings) {
    await dispatch(session, binding, event, scope).catch((error: unknown) => {
      session.site.host.reportFault?.(binding, messageOf(error));
      faults.push(`WorkflowEventBinding "${binding.metadata.name}": ${messageOf(error)}`);
    });
  }
  return faults;
}
