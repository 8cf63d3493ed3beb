// The controller's configuration. Every wait has a floor and a ceiling, so that no setting can turn cleanup off.
import * as z from "zod";
import { formatGoDuration } from "../../../expression/time.ts";
import { DEFAULT_CONCURRENCY, DEFAULT_REQUEST_TIMEOUT_MS } from "../../../kube/client.ts";
import { WORKFLOWS } from "../../../kube/resources.ts";
import { addressOf } from "../../../model/children/address.ts";
import { locationOfRepository } from "../../../model/children/repository.ts";
import { LABEL } from "../../../model/keys.ts";
import { checkWorkflow } from "../../../model/manifest/check.ts";
import { conform } from "../../../model/manifest/conform.ts";
import { Findings } from "../../../model/manifest/findings.ts";
import { describeProblem, isError, type Problem } from "../../../model/manifest/problem.ts";
import { artifactRepositorySchema } from "../../../model/manifest/schema/artifacts.ts";
import { object, textMap } from "../../../model/manifest/schema/fields.ts";
import { containerSchema } from "../../../model/manifest/schema/kubernetes/container.ts";
import { podNetworkAndPullFields } from "../../../model/manifest/schema/kubernetes/pod.ts";
import { workflowSpecSchema } from "../../../model/manifest/schema/workflow.ts";
import { linkSchema } from "../../../model/run/evaluated.ts";
import { DEFAULT_SETTINGS, type EngineSettings } from "../../../model/run/settings.ts";
import { parseDuration } from "../../../model/time.ts";
import type { Parallelism } from "../../../reconciler/locks/parallelism-limiter.ts";
import { type BackoffPolicy, DEFAULT_BACKOFF } from "../../../util/backoff.ts";
import type { Compression } from "../record/status-fitter.ts";
import type { ProjectionLimits } from "../record/workflow-writer.ts";
import { type ImageSettings, imageSettingsSchema } from "../images/lookup.ts";
import { checkPodTemplate, type KorifiSettings, podTemplateSchema } from "../korifi/settings.ts";
import type { ExecutorSettings } from "../pods/mutate-pod.ts";
import { DEFAULT_HELPER_IMAGE } from "../pods/wrap.ts";
import type { RetentionLimits } from "./census.ts";
import { archiveSchema, type ArchiveSettings, ssoSchema, type SsoSettings } from "./team-config.ts";

const KIB = 1024;
const TEN_MINUTES_MS = 10 * 60_000;
const ONE_DAY_MS = 24 * 3_600_000;
const MAX_USER_ID = 2 ** 31 - 1;
const MAX_CONCURRENCY = 100;
const MAX_REQUEST_RATE = 100_000;
const MAX_PARALLELISM = 1_000_000;
/** etcd's default limit, and the API server's fixed one. */
const RUN_BYTES = { usual: 1536 * KIB, most: 3072 * KIB };
const DEFAULT_RATE_LIMIT = { qps: 2000, burst: 5000 };
const DEFAULT_COMPRESSION: Compression = { minNodes: 200, minBytes: 256 * KIB };
const DEFAULT_KEPT_LOGS = { lines: 20, maxBytesPerRun: 64 * KIB };
const KNOWN_USER_IDS = { nobody: 65_534, nonroot: 65_532 };
/** Defaults that mean the same in every workflow, and so can be checked in full without one. */
const SELF_CONTAINED_FIELDS: readonly unknown[] = ["podGC", "volumeClaimGC", "ttlStrategy", "podDisruptionBudget"];

export interface ControllerConfig {
  readonly engine: EngineSettings;
  /** Wakeless's own. */
  readonly image: string | undefined;
  readonly helperImage: string;
  readonly executor: ExecutorSettings;
  readonly retention: RetentionLimits;
  readonly parallelism: Parallelism;
  readonly images: ImageSettings;
  readonly projection: ProjectionLimits;
  readonly korifi: KorifiSettings;
  readonly archive: ArchiveSettings | undefined;
  /** Only the server reads it. */
  readonly sso: SsoSettings | undefined;
  readonly api: {
    readonly requestTimeoutMs: number;
    readonly concurrency: number;
    readonly backoff: BackoffPolicy;
    readonly rateLimit: typeof DEFAULT_RATE_LIMIT;
  };
}

export class InvalidConfigError extends Error {
  override readonly name = "InvalidConfigError";
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    super(problems.map(describeProblem).join("\n"));
    this.problems = problems;
  }
}

function durationMs(minMs: number, maxMs: number): z.ZodOptional<z.ZodType<number>> {
  const expectation = `must be a duration from ${formatGoDuration(minMs)} to ${formatGoDuration(maxMs)}`;
  return z
    .union([z.string(), z.number()], expectation)
    .transform((text, context) => {
      const ms = parseDuration(text);
      if (ms !== undefined && ms >= minMs && ms <= maxMs) return ms;
      context.addIssue({ code: "custom", message: expectation });
      return z.NEVER;
    })
    .optional();
}

function count(max: number): z.ZodOptional<z.ZodInt> {
  return z.int().min(1).max(max).optional();
}

const imageName = z.string().regex(/^\S+$/, "must be the name of an image").optional();
const runLimit = z.int().min(0).max(MAX_PARALLELISM).optional();

const { env, resources, imagePullPolicy } = containerSchema.shape;

const fileSchema = z.strictObject({
  workflowDefaults: object({
    metadata: object({ labels: textMap, annotations: textMap }),
    spec: workflowSpecSchema.optional(),
  }),
  artifactRepository: artifactRepositorySchema.optional(),
  parallelism: runLimit,
  namespaceParallelism: runLimit,
  nodeEvents: object({ enabled: z.boolean().optional() }),
  image: imageName,
  helperImage: imageName,
  executor: object({ env, resources, imagePullPolicy, imagePullSecrets: podNetworkAndPullFields.imagePullSecrets }),
  mainContainer: containerSchema.partial().optional(),
  workflowRestrictions: object({ templateReferencing: z.enum(["Strict", "Secure"]).optional() }),
  retentionPolicy: object({ completed: runLimit, failed: runLimit, errored: runLimit }),
  links: z.array(linkSchema).optional(),
  archive: archiveSchema.optional(),
  sso: ssoSchema.optional(),
  images: imageSettingsSchema,
  keptLogs: object({ lines: count(1000), maxBytesPerRun: count(512 * KIB) }),
  podDeleteDelay: durationMs(0, ONE_DAY_MS),
  lostPodTimeout: durationMs(1000, ONE_DAY_MS),
  compression: object({ minNodes: count(100_000), minBytes: count(1024 * KIB) }),
  maxRunBytes: z
    .int()
    .min(64 * KIB)
    .max(RUN_BYTES.most)
    .optional(),
  korifi: object({
    podTTL: durationMs(0, 30 * ONE_DAY_MS),
    startGracePeriod: durationMs(0, ONE_DAY_MS),
    runAsUser: count(MAX_USER_ID),
    userIds: z.record(z.string(), count(MAX_USER_ID).unwrap()).optional(),
    podTemplate: podTemplateSchema.optional(),
  }),
  api: object({
    requestTimeout: durationMs(100, TEN_MINUTES_MS),
    retryInitialDelay: durationMs(1, TEN_MINUTES_MS),
    retryMaxDelay: durationMs(1, TEN_MINUTES_MS),
    concurrency: count(MAX_CONCURRENCY),
    qps: count(MAX_REQUEST_RATE),
    burst: count(MAX_REQUEST_RATE),
  }),
});

type Variable = NonNullable<ExecutorSettings["env"]>[number];
type ConfigFile = z.infer<typeof fileSchema>;

/** Throws an `InvalidConfigError` with every problem that it finds. */
export function parseControllerConfig(value: unknown, environment: NodeJS.ProcessEnv = process.env): ControllerConfig {
  const findings = new Findings();
  const file = conform(fileSchema, value, findings);
  if (file === undefined) throw new InvalidConfigError(findings.problems);
  const { workflowDefaults, artifactRepository, keptLogs, api = {} } = file;
  const backoff = backoffOf(api, findings);
  const korifi = korifiSettingsOf(file.korifi ?? {}, findings);
  if (workflowDefaults) checkDefaults(workflowDefaults, findings);
  checkRepository(artifactRepository, findings);
  if (findings.hasErrors) throw new InvalidConfigError(findings.problems);
  return {
    engine: {
      workflowDefaults,
      artifactRepository,
      mainContainer: file.mainContainer,
      requiresTemplateRef: file.workflowRestrictions?.templateReferencing !== undefined,
      links: file.links,
      maxRunBytes: file.maxRunBytes ?? RUN_BYTES.usual,
      emitsNodeEvents: file.nodeEvents?.enabled,
      keptLogs: keptLogs && { ...DEFAULT_KEPT_LOGS, ...keptLogs },
      podDeleteDelayMs: file.podDeleteDelay ?? DEFAULT_SETTINGS.podDeleteDelayMs,
      lostPodTimeoutMs: file.lostPodTimeout ?? DEFAULT_SETTINGS.lostPodTimeoutMs,
    },
    retention: retentionLimitsOf(file.retentionPolicy ?? {}),
    // As in Argo, 0 is no limit.
    parallelism: { total: file.parallelism || undefined, perNamespace: file.namespaceParallelism || undefined },
    image: file.image,
    helperImage: file.helperImage ?? DEFAULT_HELPER_IMAGE,
    executor: { ...file.executor, env: withProxyVariables(file.executor?.env ?? [], environment) },
    images: file.images,
    projection: {
      compression: { ...DEFAULT_COMPRESSION, ...file.compression },
      maxBytes: file.maxRunBytes ?? RUN_BYTES.usual,
    },
    korifi,
    archive: file.archive,
    sso: file.sso,
    api: {
      requestTimeoutMs: api.requestTimeout ?? DEFAULT_REQUEST_TIMEOUT_MS,
      concurrency: api.concurrency ?? DEFAULT_CONCURRENCY,
      backoff,
      rateLimit: { qps: api.qps ?? DEFAULT_RATE_LIMIT.qps, burst: api.burst ?? DEFAULT_RATE_LIMIT.burst },
    },
  };
}

function checkRepository(repository: ConfigFile["artifactRepository"], findings: Findings): void {
  const { store, endpoint, bucket } = addressOf(locationOfRepository(repository) ?? {}) ?? {};
  const require = (field: string): void => findings.error(["artifactRepository", store ?? "", field], "is required");
  if (bucket === "" && store !== "artifactory") require(store === "azure" ? "container" : "bucket");
  // AWS needs none, and Google's is implied.
  if (endpoint === "" && store !== "s3" && store !== "gcs") require(store === "artifactory" ? "repoURL" : "endpoint");
}

function retentionLimitsOf({
  completed,
  failed,
  errored,
}: NonNullable<ConfigFile["retentionPolicy"]>): RetentionLimits {
  const limits = Object.entries({ Succeeded: completed, Failed: failed, Error: errored });
  return new Map(limits.flatMap(([phase, limit]) => (limit === undefined ? [] : [[phase, limit]])));
}

/** A pod is behind the same proxy as its controller. One that has a password is left out, since many can read a pod. */
function withProxyVariables(own: Variable[], environment: NodeJS.ProcessEnv): Variable[] {
  const inherited = Object.entries(environment).flatMap(([name, value = ""]) => {
    const isOwn = own.some((variable) => variable.name.toUpperCase() === name.toUpperCase());
    return /^(https?|no)_proxy$/i.test(name) && !value.includes("@") && !isOwn ? { name, value } : [];
  });
  return [...inherited, ...own];
}

function backoffOf(api: NonNullable<ConfigFile["api"]>, findings: Findings): BackoffPolicy {
  const { retryInitialDelay = DEFAULT_BACKOFF.initialDelayMs, retryMaxDelay = DEFAULT_BACKOFF.maxDelayMs } = api;
  if (api.retryInitialDelay !== undefined && retryInitialDelay > retryMaxDelay) {
    findings.error(["api", "retryInitialDelay"], `must not exceed retryMaxDelay (${formatGoDuration(retryMaxDelay)})`);
  }
  return { initialDelayMs: retryInitialDelay, maxDelayMs: retryMaxDelay };
}

function korifiSettingsOf(written: NonNullable<ConfigFile["korifi"]>, findings: Findings): KorifiSettings {
  const { podTemplate = {}, userIds = {} } = written;
  checkPodTemplate(podTemplate, findings, ["korifi", "podTemplate"]);
  return {
    podTtlMs: written.podTTL ?? ONE_DAY_MS,
    startGracePeriodMs: written.startGracePeriod,
    runAsUser: written.runAsUser ?? KNOWN_USER_IDS.nobody,
    userIds: new Map(Object.entries({ ...KNOWN_USER_IDS, ...userIds })),
    podTemplate,
  };
}

/** A fault in the defaults would fail every run, so they are tried on a workflow that has nothing else. */
function checkDefaults({ metadata, spec = {} }: NonNullable<ConfigFile["workflowDefaults"]>, findings: Findings): void {
  const at = (...path: Problem["path"]): Problem["path"] => ["workflowDefaults", ...path];
  if (metadata?.labels?.[LABEL.instanceId] !== undefined) {
    findings.error(at("metadata", "labels", LABEL.instanceId), "would hand every run to another controller");
  }
  if (spec.shutdown !== undefined) findings.error(at("spec", "shutdown"), "would stop every run as it starts");

  const probe = { name: "wakeless-probe", container: { image: "probe", command: ["probe"] } };
  const { problems } = checkWorkflow({
    apiVersion: WORKFLOWS.apiVersion,
    kind: "Workflow",
    metadata: { ...metadata, name: probe.name },
    spec: { ...spec, entrypoint: probe.name, templates: [...(spec.templates ?? []), probe] },
  });
  for (const problem of problems) {
    const { path, message, unsupported } = problem;
    // Any other error may be a reference to something that the workflows themselves define.
    const isCertain = isError(problem) && (unsupported || SELF_CONTAINED_FIELDS.includes(path[1]));
    // A label that only draws a warning on a laptop would make the API server refuse every write of the run.
    if (isCertain || path[0] === "metadata") findings.error(at(...path), message);
  }
}
