// The ConfigMaps, Secrets and claims that came with the workflow. They stay in memory.
import * as z from "zod";
import { conceal, type SecretValue } from "../../../../locations/conceal.ts";
import { suppliedObjectSchema } from "../../../../model/manifest/schema/supplied.ts";

export type DataKind = "ConfigMap" | "Secret";
type Data = ReadonlyMap<string, Buffer>;

const templateObjectSchema = z.object({ kind: z.enum(["WorkflowTemplate", "ClusterWorkflowTemplate"]) });

export class Supplied {
  readonly #data = new Map<string, Data>();
  readonly #secrets: SecretValue[] = [];
  readonly #claims = new Set<string>();

  constructor(documents: readonly unknown[]) {
    for (const document of documents) {
      if (templateObjectSchema.safeParse(document).success) continue;
      const object = suppliedObjectSchema.parse(document);
      const { name } = object.metadata;
      if (object.kind === "ConfigMap") this.#data.set(`ConfigMap/${name}`, decode(object.binaryData, object.data));
      else if (object.kind === "Secret") {
        const data = decode(object.data, object.stringData);
        this.#data.set(`Secret/${name}`, data);
        for (const [key, value] of data) this.#secrets.push({ name, key, value: value.toString() });
      } else this.#claims.add(name);
    }
  }

  /** For the words of a runtime, which may quote a command line or a path that a variable went into. */
  withoutSecrets(message: string): string {
    return conceal(message, this.#secrets);
  }

  hasClaim(name: string): boolean {
    return this.#claims.has(name);
  }

  secretAt(name: string, key: string): Buffer | undefined {
    return this.valueAt("Secret", { name, key, optional: true });
  }

  /** A missing object throws, or is empty if the reference is optional. */
  dataOf(kind: DataKind, { name = "", optional }: { name?: string; optional?: boolean }): Data {
    const data = this.#data.get(`${kind}/${name}`);
    if (data === undefined && !optional) {
      throw new Error(
        `${kind.toLowerCase()} "${name}" not found: a local run takes it from the files that it is given`,
      );
    }
    return data ?? new Map();
  }

  valueAt(kind: DataKind, selector: { name?: string; key: string; optional?: boolean }): Buffer | undefined {
    const value = this.dataOf(kind, selector).get(selector.key);
    if (value === undefined && !selector.optional) {
      throw new Error(`couldn't find key ${selector.key} in ${kind} ${selector.name ?? ""}`);
    }
    return value;
  }
}

function decode(base64: Record<string, string> = {}, plain: Record<string, string> = {}): Data {
  return new Map([
    ...Object.entries(base64).map(([key, value]) => [key, Buffer.from(value, "base64")] as const),
    ...Object.entries(plain).map(([key, value]) => [key, Buffer.from(value)] as const),
  ]);
}
