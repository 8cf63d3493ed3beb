// What a step makes outside the cluster, and the templates that remove it.
import type { Random } from "../random.ts";
import { CLAIM_NAME, IMAGE } from "./leaves.ts";
import type { Traits } from "./traits.ts";

const STRATEGIES = ["OnWorkflowCompletion", "OnWorkflowSuccess", "OnWorkflowFailure", "OnWorkflowDeletion"] as const;

/** How a teardown knows what to remove. An ID comes with the step's outputs, and without one it goes by the name. */
export type Naming = "input" | "pod" | "result" | "parameter";

const IDS: Partial<Record<Naming, string>> = {
  result: "{{outputs.result}}",
  parameter: "{{outputs.parameters.out}}",
};

export function thingOf(template: string, naming: Naming): string {
  return `{{workflow.uid}}/${naming === "pod" ? "{{pod.name}}" : "{{inputs.parameters.path}}"}/${template}`;
}

/** The fields that give a template its teardown. `target` names the first of `generateRemovers`. */
export function teardownOf(random: Random, template: string, naming: Naming, target: object): object {
  const id = IDS[naming];
  const parameters = [
    { name: "thing", value: thingOf(template, naming) },
    ...(id === undefined ? [] : [{ name: "id", value: id, default: "unreported" }]),
  ];
  const teardown = {
    ...target,
    arguments: { parameters },
    strategy: random.chance(0.5) ? random.pick(STRATEGIES) : undefined,
  };
  if (random.chance(0.8)) return { teardown };
  return { metadata: { annotations: { "wakeless.dev/teardown": JSON.stringify(teardown) } } };
}

/** A template of this name, and those that it calls. */
export function generateRemovers(random: Random, name: string, { hasClaim }: Traits): object[] {
  const inputs = { parameters: [{ name: "thing" }, { name: "id", default: "any" }] };
  const pod = (podName: string, work: string): object => {
    const flaw = random.chance(0.3) ? random.pick(["flaky 0.5", "flaky 0.5", "stuck {{workflow.uid}}"]) : ":";
    const pause = `sleep ${random.magnitude([1, random.chance(0.2) ? 4000 : 100]) / 10}`;
    const script = (random.chance(0.7) ? [pause, flaw, work] : [work, pause, flaw]).join("; ");
    const volumeMounts = hasClaim && random.chance(0.6) ? [{ name: CLAIM_NAME, mountPath: "/work" }] : undefined;
    return {
      name: podName,
      inputs,
      container: { image: IMAGE, command: ["sh", "-c", script], volumeMounts },
      retryStrategy: random.chance(0.2) ? { limit: "1" } : undefined,
    };
  };
  const removal = "remove {{inputs.parameters.thing}} {{inputs.parameters.id}}";
  if (random.chance(0.75)) return [pod(name, removal)];

  const works = random.chance(0.5) ? [":", removal] : [removal, ":"];
  const parameters = ["thing", "id"].map((each) => ({ name: each, value: `{{inputs.parameters.${each}}}` }));
  const calls = works.map((_, index) => ({
    name: `r${index}`,
    template: `${name}-${index}`,
    arguments: { parameters },
  }));
  const body = random.chance(0.5) ? { steps: calls.map((call) => [call]) } : { dag: { tasks: calls } };
  return [{ name, inputs, ...body }, ...works.map((work, index) => pod(`${name}-${index}`, work))];
}
