// The templates, schedules and bindings that a server on this machine keeps: `catalog/KIND/NAMESPACE_NAME.json`.
import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { formatTime } from "../../../expression/time.ts";
import {
  type CatalogKind,
  type CatalogName,
  type CatalogObject,
  catalogObjectSchema,
  namespaceFor,
  pluralOf,
} from "../../../model/catalog.ts";
import { type DataMap, mapAt } from "../../../model/manifest/data.ts";
import { objectMetaSchema } from "../../../model/manifest/schema/kubernetes/meta.ts";
import { UnavailableError, UsageError } from "../../../model/service-errors.ts";
import { FairQueue } from "../../../util/fair-queue.ts";
import { parseJsonAs } from "../../../util/json.ts";
import type { Catalog } from "../../host.ts";
import { replaceFile } from "../json-lines.ts";
import { nameFor } from "../start.ts";
import { unlessMissing } from "../system-error.ts";

const FILE_NAME = /^(?<namespace>[a-z\d-]*)_(?<name>[a-z\d][a-z\d.-]*)\.json$/;

const namingSchema = objectMetaSchema.pick({ name: true, generateName: true }).strip();

export function catalogFolderOf(home: string): string {
  return join(home, "catalog");
}

export class LocalCatalog implements Catalog {
  readonly #folder: string;
  readonly #deleteRunsOf: (cronUid: string) => Promise<void>;
  readonly #writes = new FairQueue(1);

  constructor(home: string, deleteRunsOf: (cronUid: string) => Promise<void>) {
    this.#folder = catalogFolderOf(home);
    this.#deleteRunsOf = deleteRunsOf;
  }

  async list(kind: CatalogKind, wanted: string | undefined): Promise<CatalogObject[]> {
    const objects: CatalogObject[] = [];
    for (const file of ((await unlessMissing(readdir(join(this.#folder, pluralOf(kind))))) ?? []).sort()) {
      const { namespace, name } = FILE_NAME.exec(file)?.groups ?? {};
      const isWanted = name !== undefined && (namespaceFor({ kind, namespace: wanted }) ?? namespace) === namespace;
      const object = isWanted && (await this.get({ kind, namespace, name }));
      if (object) objects.push(object);
    }
    return objects;
  }

  async get(name: CatalogName): Promise<CatalogObject | undefined> {
    const path = this.#pathOf(name);
    const text = path && (await unlessMissing(readFile(path, "utf8")));
    const object = parseJsonAs(catalogObjectSchema, text);
    if (text !== undefined && !object)
      throw new UnavailableError(`${path} is damaged. Delete it, and create it again.`);
    return object;
  }

  create(place: Omit<CatalogName, "name">, object: DataMap): Promise<CatalogObject> {
    const given = mapAt(object, "metadata");
    const name = { ...place, name: nameFor(namingSchema.parse(given)) };
    const added = {
      name: name.name,
      uid: randomUUID(),
      resourceVersion: "1",
      creationTimestamp: formatTime(Date.now()),
    };
    return this.#writes.run("", async () => {
      if (await this.get(name))
        throw new UsageError(`${name.kind} "${name.name}" already exists`, { reason: "Conflict" });
      return this.#write(name, { ...object, metadata: { ...given, ...added } });
    });
  }

  update(name: CatalogName, object: CatalogObject): Promise<CatalogObject> {
    return this.#writes.run("", async () => {
      const { uid, creationTimestamp, resourceVersion } = (await this.get(name))?.metadata ?? {};
      if (resourceVersion !== object.metadata.resourceVersion) {
        throw new UsageError(`${name.kind} "${name.name}" has changed since it was read`, { reason: "Conflict" });
      }
      const metadata = {
        ...object.metadata,
        uid,
        creationTimestamp,
        resourceVersion: String(Number(resourceVersion) + 1),
      };
      return this.#write(name, { ...object, metadata });
    });
  }

  async delete(name: CatalogName, uid: string): Promise<void> {
    const path = this.#pathOf(name);
    await this.#writes.run("", async () => {
      if (path && (await this.get(name))?.metadata.uid === uid) await rm(path);
    });
    if (name.kind === "CronWorkflow") await this.#deleteRunsOf(uid);
  }

  /** Undefined for a name that no object can have. */
  #pathOf(name: CatalogName): string | undefined {
    const file = `${namespaceFor(name) ?? ""}_${name.name}.json`;
    return FILE_NAME.test(file) && file.length < 200 ? join(this.#folder, pluralOf(name.kind), file) : undefined;
  }

  async #write(name: CatalogName, object: DataMap): Promise<CatalogObject> {
    const path = this.#pathOf(name);
    if (path === undefined) throw new UsageError(`no ${name.kind} can be named "${name.name}"`);
    const stored = catalogObjectSchema.parse(object);
    await mkdir(join(this.#folder, pluralOf(name.kind)), { recursive: true, mode: 0o700 });
    await replaceFile(path, stored);
    return stored;
  }
}
