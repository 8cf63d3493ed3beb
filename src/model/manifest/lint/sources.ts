// The workflow templates among the files that are linted together.
import * as z from "zod";
import { readTemplateSource } from "../reuse.ts";
import type { SourceRef } from "../rules/imports.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";

export interface Located {
  readonly fileName: string;
  readonly value: unknown;
}

export interface Source {
  readonly fileName: string;
  readonly namespace: string | undefined;
  /** Undefined if it has an error. */
  readonly spec: WorkflowSpec | undefined;
}

const identitySchema = z.object({
  kind: z.string(),
  metadata: z.object({ name: z.string().optional(), namespace: z.string().nullish() }),
});

export class Sources {
  readonly #byName = new Map<string, Source[]>();

  constructor(documents: readonly Located[]) {
    for (const { fileName, value } of documents) {
      const { kind, metadata } = identitySchema.safeParse(value).data ?? {};
      if (kind !== "WorkflowTemplate" && kind !== "ClusterWorkflowTemplate") continue;
      const namespace = (kind === "WorkflowTemplate" && metadata?.namespace) || undefined;
      const key = `${kind}/${metadata?.name}`;
      const source = { fileName, namespace, spec: readTemplateSource(value).spec };
      if (this.#byName.get(key)?.push(source) === undefined) this.#byName.set(key, [source]);
    }
  }

  /** A repository may hold a template once for each environment, so the nearest file in a fitting namespace counts. */
  find({ kind, name }: SourceRef, from: Located): Source | undefined {
    const own = identitySchema.safeParse(from.value).data?.metadata.namespace;
    const nearness = ({ fileName }: Source): number => sharedDepth(fileName, from.fileName);
    return this.#byName
      .get(`${kind}/${name}`)
      ?.filter(({ namespace }) => !own || !namespace || namespace === own)
      .sort((a, b) => nearness(b) - nearness(a))[0];
  }
}

function sharedDepth(one: string, other: string): number {
  const others = other.split(/[/\\]/);
  const parting = one.split(/[/\\]/).findIndex((part, index) => part !== others[index]);
  return parting < 0 ? others.length : parting;
}
