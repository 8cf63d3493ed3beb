// A real S3 server, SeaweedFS, that both pods and programs inside the test cluster can reach.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  CreateBucketCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  paginateListObjectsV2,
  PutObjectCommand,
  S3Client,
} from "@aws-sdk/client-s3";
import { z } from "zod";
import { API_ADDRESS, CONTROL_SCRIPT } from "./cluster.ts";
import { outputOf, startProcess } from "./process.ts";
import { waitFor } from "./wait.ts";

/** These names are those of Argo's examples. */
const BUCKET = "my-bucket";
const SECRET = "my-minio-cred";
/** While it warms up it may take one write and drop the next, and no request tells when that is over. */
const WARM_UP_MS = 15_000;
const PORT_FLAGS = ["s3", "master", "volume", "filer"].flatMap((part) => [`-${part}.port`, `-${part}.port.grpc`]);
/** Anyone may use it. */
export const OPEN_BUCKET = "open";

export interface TlsFiles {
  readonly cert: string;
  readonly key: string;
}

export interface ObjectStore {
  /** An `s3` location without its key, which also serves as a repository. Its bucket exists. */
  readonly s3: {
    endpoint: string;
    bucket: string;
    insecure: true;
    accessKeySecret: { name: string; key: string };
    secretKeySecret: { name: string; key: string };
  };
  /** The Secret that `s3` names. */
  readonly secret: { apiVersion: "v1"; kind: "Secret"; metadata: { name: string }; stringData: Record<string, string> };
  /** The same server, if it was started with `tls`. */
  readonly tlsEndpoint: string;
  /** It takes a file in a folder that does not exist yet, as Artifactory does. */
  readonly webdavOrigin: string;
  readonly client: S3Client;
  put(key: string, content: string | Uint8Array): Promise<void>;
  get(key: string): Promise<Buffer>;
  keys(prefix?: string): Promise<string[]>;
  stop(): Promise<void>;
}

/** Only inside the test cluster. The server ends with this process at the latest. */
export async function startObjectStore(tls?: TlsFiles): Promise<ObjectStore> {
  const program = (await outputOf(CONTROL_SCRIPT, ["seaweedfs"])).trim();
  const folder = await mkdtemp(join(tmpdir(), "wakeless-s3-"));
  const keys = { accessKey: randomBytes(8).toString("hex"), secretKey: randomBytes(16).toString("hex") };
  const identity = { name: "tests", credentials: [keys], actions: ["Admin", "Read", "Write", "List", "Tagging"] };
  const anyone = { name: "anonymous", actions: identity.actions.map((action) => `${action}:${OPEN_BUCKET}`) };
  await writeFile(join(folder, "s3.json"), JSON.stringify({ identities: [identity, anyone] }));

  const ports = await freePorts(PORT_FLAGS.length + 2);
  const [webdavPort, tlsPort] = ports.slice(PORT_FLAGS.length);
  const flags = [
    ...PORT_FLAGS.map((flag, index) => `${flag}=${ports[index]}`),
    ...(tls ? [`-s3.port.https=${tlsPort}`, `-s3.cert.file=${tls.cert}`, `-s3.key.file=${tls.key}`] : []),
    "-webdav",
    `-webdav.port=${webdavPort}`,
    `-webdav.cacheDir=${folder}`,
    "-s3",
    "-s3.config=s3.json",
    "-s3.port.iceberg=0",
    "-s3.localSocket=s3.sock",
    "-filer.localSocket=filer.sock",
    `-dir=${folder}`,
    `-ip=${API_ADDRESS}`,
    "-master.telemetry=false",
    "-master.electionTimeout=100ms",
    "-master.volumeSizeLimitMB=1024",
    "-volume.max=100",
    "-volume.minFreeSpace=100MiB",
  ];
  const server = startProcess("setpriv", ["--pdeathsig=KILL", program, "server", ...flags], { cwd: folder });
  const warmAt = Date.now() + WARM_UP_MS;

  const endpoint = `${API_ADDRESS}:${ports[0]}`;
  process.env["AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED"] = "true";
  const client = new S3Client({
    endpoint: `http://${endpoint}`,
    region: "us-east-1",
    forcePathStyle: true,
    defaultsMode: "standard",
    requestChecksumCalculation: "WHEN_REQUIRED",
    credentials: { accessKeyId: keys.accessKey, secretAccessKey: keys.secretKey },
  });
  const store: ObjectStore = {
    s3: {
      endpoint,
      bucket: BUCKET,
      insecure: true,
      accessKeySecret: { name: SECRET, key: "accesskey" },
      secretKeySecret: { name: SECRET, key: "secretkey" },
    },
    secret: {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: SECRET },
      stringData: { accesskey: keys.accessKey, secretkey: keys.secretKey },
    },
    tlsEndpoint: `${API_ADDRESS}:${tlsPort}`,
    webdavOrigin: `http://${API_ADDRESS}:${webdavPort}`,
    client,
    async put(Key, Body) {
      await client.send(new PutObjectCommand({ Bucket: BUCKET, Key, Body }));
    },
    async get(Key) {
      const { Body } = await client.send(new GetObjectCommand({ Bucket: BUCKET, Key }));
      return Buffer.from((await Body?.transformToByteArray()) ?? []);
    },
    async keys(Prefix = "") {
      const found: string[] = [];
      for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket: BUCKET, Prefix })) {
        for (const { Key = "" } of Contents) if (!Key.endsWith("/")) found.push(Key);
      }
      return found.sort();
    },
    async stop() {
      client.destroy();
      server.signal("SIGKILL");
      await server.exit;
      await rm(folder, { recursive: true, force: true });
      // It has no setting for where these go.
      const isOurs = (name: string): boolean => ports.includes(Number(/^seaweedfs-.*-(\d+)\.sock$/.exec(name)?.[1]));
      for (const name of (await readdir("/tmp")).filter(isOurs)) await rm(join("/tmp", name), { force: true });
    },
  };

  const takesWrites = async (): Promise<boolean> => {
    if (!server.isRunning()) throw new Error(`SeaweedFS ended:\n${server.output()}`);
    await client.send(new CreateBucketCommand({ Bucket: BUCKET })).catch(() => {});
    const probe = store
      .put("probe", "x")
      .then(() => client.send(new DeleteObjectCommand({ Bucket: BUCKET, Key: "probe" })));
    return (await probe.then(Boolean, () => false)) && Date.now() > warmAt;
  };
  try {
    await waitFor("SeaweedFS to take writes", takesWrites, { timeoutMs: 120_000, explain: server.output });
  } catch (error) {
    await store.stop();
    throw error;
  }
  return store;
}

export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, API_ADDRESS));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => z.object({ port: z.number() }).parse(server.address()).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}
