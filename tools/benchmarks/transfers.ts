// Times uploads and downloads beside rclone, on one S3 server: one large file, and many small ones.
// Arguments: the file's size in MiB, and the number of files. It runs inside the test cluster, which has the server.
import { randomBytes } from "node:crypto";
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { CONTROL_SCRIPT } from "../testcluster/cluster.ts";
import { startObjectStore } from "../testcluster/object-store.ts";
import { outputOf } from "../testcluster/process.ts";
import { median } from "./figure.ts";

const WAKELESS = join(import.meta.dirname, "../../dist/wakeless.js");
const ROUNDS = 3;
const SMALL_BYTES = 4096;
const FILES_IN_A_FOLDER = 100;
const TARGET = 0.8;

const count = z.coerce.number().int().positive();
const [mebibytes, files] = [count.parse(process.argv[2] ?? 2048), count.parse(process.argv[3] ?? 10_000)];

const rclone = (await outputOf(CONTROL_SCRIPT, ["rclone"])).trim();
const store = await startObjectStore();
const folder = await mkdtemp(join(tmpdir(), "wakeless-transfers-"));
const env = {
  PATH: process.env.PATH,
  WAKELESS_HOME: join(folder, "home"),
  RCLONE_CONFIG: "",
  RCLONE_S3_PROVIDER: "SeaweedFS",
  RCLONE_S3_ENDPOINT: `http://${store.s3.endpoint}`,
  RCLONE_S3_ACCESS_KEY_ID: store.secret.stringData["accesskey"],
  RCLONE_S3_SECRET_ACCESS_KEY: store.secret.stringData["secretkey"],
};

function writeSources(): void {
  for (let written = 0; written < mebibytes; written++) appendFileSync(join(folder, "large"), randomBytes(1024 * 1024));
  for (let index = 0; index < files; index++) {
    const parent = join(folder, "small", String(Math.floor(index / FILES_IN_A_FOLDER)));
    mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, String(index)), randomBytes(SMALL_BYTES));
  }
}

async function seconds(command: string, args: string[]): Promise<number> {
  await outputOf("sync", []);
  const startedAt = performance.now();
  await outputOf(command, args, { env });
  return (performance.now() - startedAt) / 1000;
}

/** A whole local run, whose step only renames the files. */
function timeRun(side: "inputs" | "outputs", key: string, script: string): Promise<number> {
  const artifact = { name: "data", path: "data", archive: { none: {} }, s3: { ...store.s3, key } };
  const main = {
    name: "main",
    container: { image: "busybox", command: ["sh", "-ec", script] },
    [side]: { artifacts: [artifact] },
  };
  const spec = { entrypoint: "main", templates: [main] };
  const workflow = { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata: { name: "transfer" }, spec };
  const file = join(folder, "run.yaml");
  writeFileSync(file, [workflow, store.secret].map((document) => JSON.stringify(document)).join("\n---\n"));
  return seconds(process.execPath, [WAKELESS, "run", file, "--runtime", "host"]);
}

/** Each uploads the files and downloads them again. Ours takes the place of the source, which is compared at the end. */
async function round(name: string, number: number): Promise<Record<string, [ours: number, theirs: number]>> {
  const [source, copy] = [join(folder, name), join(folder, "copy")];
  const [key, remote] = [`ours-${number}/${name}`, `:s3:${store.s3.bucket}/theirs-${number}/${name}`];
  // A step's output is in the page cache, and rclone drops from there what it has read.
  const warm = (): Promise<string> => outputOf("sh", ["-c", 'find "$0" -type f -exec cat {} + >/dev/null', source]);
  await warm();
  const theirUpload = await seconds(rclone, ["copyto", source, remote]);
  const theirDownload = await seconds(rclone, ["copyto", remote, copy]);
  await outputOf(rclone, ["purge", `:s3:${store.s3.bucket}/theirs-${number}`], { env });
  await warm();
  const upload = await timeRun("outputs", key, `mv '${source}' data`);
  const download = await timeRun("inputs", key, `mv data '${source}'`);
  await outputOf(rclone, ["purge", `:s3:${store.s3.bucket}/ours-${number}`], { env });
  await outputOf("diff", ["-rq", source, copy]);
  await rm(copy, { recursive: true });
  return { upload: [upload, theirUpload], download: [download, theirDownload] };
}

try {
  writeSources();
  for (const [name, subject] of Object.entries({
    large: `one file of ${mebibytes} MiB`,
    small: `${files} files of 4 KiB`,
  })) {
    const rounds: Awaited<ReturnType<typeof round>>[] = [];
    for (let number = 0; number < ROUNDS; number++) rounds.push(await round(name, number));
    for (const way of ["upload", "download"]) {
      const [ours = NaN, theirs = NaN] = [0, 1].map((side) => median(rounds.map((each) => each[way]?.[side] ?? NaN)));
      const speed = `${(theirs / ours).toFixed(2)} x its speed${theirs / ours >= TARGET ? "" : `, not ${TARGET}`}`;
      console.log(`${`${way} ${subject}`.padEnd(36)}${ours.toFixed(1)} s, rclone ${theirs.toFixed(1)} s: ${speed}`);
      if (!(theirs / ours >= TARGET)) process.exitCode = 1;
    }
  }
} finally {
  await store.stop();
  await rm(folder, { recursive: true, force: true });
}
