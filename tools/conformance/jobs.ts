// From a row to what a user would have to give with its file. The file itself is never changed.
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, extname, join, resolve } from "node:path";
import { z } from "zod";
import { readDocuments } from "../../src/model/manifest/documents.ts";
import type { ObjectStore } from "../testcluster/object-store.ts";
import type { Need } from "./needs.ts";
import type { Job } from "./place.ts";
import type { Row } from "./rows.ts";

/** Where Argo looks for artifact repositories. */
const REPOSITORIES = "artifact-repositories";
/** Serves as a parameter, a password and a semaphore's limit alike. */
const STAND_IN_VALUE = "2";

const headerSchema = z.object({
  kind: z.string(),
  metadata: z.object({ name: z.string().optional(), generateName: z.string().optional() }),
});

export interface Jobs {
  of(row: Row): Promise<Omit<Job, "signal">>;
  close(): Promise<void>;
}

/** `store` is called only for a row that needs an artifact repository of its own. */
export async function openJobs(folder: string, store: () => Promise<ObjectStore>): Promise<Jobs> {
  const scratch = await mkdtemp(join(tmpdir(), "wakeless-conformance-"));
  let written = 0;

  async function filesFor(need: Need): Promise<string[]> {
    if (need.kind === "file") return [resolve(folder, need.path)];
    const items = await standInsFor(need, store);
    if (items.length === 0) return [];
    const file = join(scratch, `need-${++written}.json`);
    await writeFile(file, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    return [file];
  }

  async function of(row: Row): Promise<Omit<Job, "signal">> {
    const file = resolve(folder, row.path);
    const { from, flags } = await subjectOf(file);
    for (const need of row.needs) if (need.kind === "parameter") flags.push("-p", `${need.name}=${STAND_IN_VALUE}`);
    const needs = (await Promise.all(row.needs.map(filesFor))).flat();
    return { file, needs, from, flags, needsApiRights: row.runs === "cluster" };
  }

  return { of, close: () => rm(scratch, { recursive: true, force: true }) };
}

async function standInsFor(need: Need, store: () => Promise<ObjectStore>): Promise<object[]> {
  if (need.kind === "unknown") throw new Error(`the index says that it needs "${need.text}", which is not understood`);
  if (need.kind === "file" || need.kind === "parameter") return [];
  const object = { apiVersion: "v1", kind: need.kind, metadata: { name: need.name } };
  if (!("key" in need)) return [object];
  if (need.kind === "Secret") return [{ ...object, stringData: { [need.key]: STAND_IN_VALUE } }];
  if (need.name !== REPOSITORIES) return [{ ...object, data: { [need.key]: STAND_IN_VALUE } }];
  const { s3, secret } = await store();
  return [secret, { ...object, data: { [need.key]: JSON.stringify({ s3 }) } }];
}

/** A library of templates is judged by the one that is named as submittable, or else by its first. */
async function subjectOf(file: string): Promise<{ from?: string; flags: string[] }> {
  const { documents } = readDocuments(await readFile(file), file);
  const headers = documents.flatMap(({ value }) => headerSchema.safeParse(value).data ?? []);
  const workflow = headers.find(({ kind }) => kind === "Workflow");
  if (workflow) {
    const { name, generateName } = workflow.metadata;
    return { flags: name || generateName ? [] : ["--generate-name", `${basename(file, extname(file))}-`] };
  }
  const origin = headers.find(({ metadata }) => metadata.name?.endsWith("-submittable")) ?? headers[0];
  return { from: origin && `${origin.kind}/${origin.metadata.name}`, flags: [] };
}
