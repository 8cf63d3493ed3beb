// Applies what clients have asked of a run, each request once, and notes in the run what came of it.
import { ActionRefusal } from "../../model/errors.ts";
import { shorten } from "../../model/limits.ts";
import type { AimedRequest, Request } from "../../model/record/request.ts";
import { STEPS_REPEATED } from "../../model/run/generation.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import { awaitedOutputsOf, endedByHand } from "../../model/run/suspension.ts";
import { exactTime } from "../../model/time.ts";
import { catching } from "../../util/errors.ts";
import { abandonEntries, chooseAbandoned, describeAbandoned } from "./abandon.ts";
import { describeLosses } from "./retry-plan.ts";
import { retryRun } from "./retry.ts";
import { editSuspension, nodeAt } from "./suspension.ts";

/** Enough for every sender to find its answer. */
const MAX_NOTED = 20;

export interface Applied {
  readonly run: StoredRun;
  /** What the senders may not hear of in any other way. */
  readonly warnings: readonly { reason: string; message: string }[];
}

/** Leaves `given` as it is. A run that is being ended by force refuses all but `abandon`, with the reason. */
export function applyRequests(
  given: StoredRun,
  requests: readonly AimedRequest[],
  now: number,
  abandonment?: string,
): Applied {
  const warnings: Applied["warnings"][number][] = [];
  const noted = given.status?.requests ?? [];
  const fresh = requests.filter(({ id }) => !noted.some((each) => each.id === id));
  let run = given;
  const notes = fresh.map(({ id, retries, request }) => {
    const result = catching(ActionRefusal, () => {
      if (abandonment !== undefined && request.change !== "abandon") throw new ActionRefusal(abandonment);
      if (retries !== (run.status?.retries ?? 0)) throw new ActionRefusal("it has been retried since that was asked");
      if (request.change === "abandon") {
        const message = shorten(`Given up by request: ${describeAbandoned(chooseAbandoned(run, request))}`);
        warnings.push({ reason: "Abandoned", message });
      }
      return applyRequest(run, request, now);
    });
    const refusal = result instanceof ActionRefusal ? shorten(result.message) : undefined;
    if (result instanceof ActionRefusal)
      warnings.push({ reason: "RequestRefused", message: `${request.change}: ${refusal}` });
    else run = result;
    return { id, change: request.change, at: exactTime(now), refusal };
  });
  if (notes.length === 0) return { run, warnings };
  const kept = [...noted, ...notes].slice(-Math.max(MAX_NOTED, notes.length));
  return { run: { ...run, status: { ...run.status, requests: kept } }, warnings };
}

/** Throws an `ActionRefusal` if it does not fit the run. Leaves `run` as it is. */
export function applyRequest(run: StoredRun, request: Request, now: number): StoredRun {
  if (request.change === "retry") return retry(run, request, now);
  if (request.change === "abandon") return abandonEntries(run, chooseAbandoned(run, request), now);
  return request.change === "set" ? setGate(run, request, now) : editSuspension(run, request, now);
}

function retry(run: StoredRun, request: Request & { change: "retry" }, now: number): StoredRun {
  const { run: revived, losses } = retryRun(run, request, now);
  const message = shorten(describeLosses(losses).join("; "));
  const repeats = message ? [{ type: STEPS_REPEATED, status: "True", message }] : [];
  const conditions = [...(revived.status?.conditions ?? []), ...repeats];
  const status = { ...revived.status, conditions };
  // Its sender has taken `shutdown` out of the spec, so one that is there now is a new stop.
  return { ...revived, spec: run.spec, status };
}

/** The engine checks the answers before anything uses them. */
function setGate(run: StoredRun, { gate, phase, message }: Request & { change: "set" }, now: number): StoredRun {
  const node = nodeAt(run, gate);
  const awaited = awaitedOutputsOf(node).map(({ name }) => name);
  const values = new Map(gate.outputs.filter(([name]) => awaited.includes(name)));
  const parameters = node.outputs?.parameters?.map((parameter) => {
    const { valueFrom: _source, ...rest } = parameter;
    return values.has(parameter.name) ? { ...rest, value: values.get(parameter.name) } : parameter;
  });
  const answered = { ...node, ...(parameters && { outputs: { ...node.outputs, parameters } }) };
  const changed = { ...answered, ...(phase && endedByHand(phase, message && shorten(message), now)) };
  return { ...run, status: { ...run.status, nodes: { ...run.status?.nodes, [node.id]: changed } } };
}
