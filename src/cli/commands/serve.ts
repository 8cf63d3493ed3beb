// `server` and `ui`: the same server, for a team or for one person, over the runs that the flags mean.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { UnavailableError, UsageError } from "../../model/service-errors.ts";
import { KEY_NAMES, missingKeys } from "../../server/keys.ts";
import { type RunningServer, type ServerOptions, startServer } from "../../server/server.ts";
import { asTheServer, byCluster, bySharedToken } from "../../server/sign-in/sign-in.ts";
import type { ClusterSite } from "../../service/team/cluster-site.ts";
import type { LocalSite } from "../../service/team/local-site.ts";
import { Session, type Site } from "../../service/team/session.ts";
import { hasCode, messageOf } from "../../util/errors.ts";
import type { Logger } from "../../util/logger.ts";
import { EXIT } from "../exit.ts";
import { readFiles } from "../inputs.ts";
import { jsonLog, TERMINAL_LOG } from "../logs.ts";
import { clusterCallerOf, meansCluster, readerOf, type ReadingOptions, type ServerFlags } from "../options.ts";
import { abortOnSignal, onInterruptions } from "../signals.ts";
import { readSource } from "../sources.ts";
import { printRemark } from "../terminal/feedback.ts";
import { stderr, stdout } from "../terminal/terminal.ts";

const PORTS = { server: 2746, ui: 2747 };
const LOOPBACK = /^(127(\.\d+){3}|localhost|::1)$/;
const TOKEN_VARIABLE = "WAKELESS_SERVER_TOKEN";
/** The build puts this module beside the command and the page. */
const ASSET_FOLDER = join(import.meta.dirname, "dashboard");

type Door = Pick<ServerOptions, "signIn" | "sso" | "ways" | "publicOrigin">;

function newToken(): string {
  return randomBytes(24).toString("base64url");
}

async function listen(options: Omit<ServerOptions, "assetFolder">): Promise<RunningServer> {
  return startServer({ ...options, assetFolder: ASSET_FOLDER }).catch((cause: unknown) => {
    const problem = hasCode(cause, "EADDRINUSE") ? "is taken" : hasCode(cause, "EACCES") && "needs more rights";
    if (!problem) throw cause;
    const port = cause instanceof Error && "port" in cause ? Number(cause.port) : options.address.port;
    const advice = port === options.address.port ? "Give another with --port, or 0 for any." : "Give --listen another.";
    throw new UnavailableError(`port ${port} ${problem}. ${advice}`, { cause });
  });
}

/** For the command that fixes what the audit shows. The context is named, since the current one may change. */
function scopeFlagsOf({ host }: Site, named: Pick<ReadingOptions, "kubeconfig" | "context"> = {}): string[] {
  const flags = {
    kubeconfig: named.kubeconfig && resolve(named.kubeconfig),
    context: named.context,
    "instance-id": host.instanceId,
  };
  return [
    ...(host.namespace === undefined ? ["-A"] : ["-n", host.namespace]),
    ...Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`)),
  ];
}

async function openLocal({
  file = [],
  runtime,
  maxPods,
}: Pick<ServerFlags, "file" | "runtime" | "maxPods">): Promise<LocalSite> {
  const { openLocalSite } = await import("../../service/team/local-site.ts");
  return openLocalSite({ documents: await readFiles(file), runtime, maxPods, report: printRemark });
}

export async function serveUi(options: ReadingOptions & { readonly port?: number }): Promise<number> {
  const log = TERMINAL_LOG;
  const caller = await readerOf(options);
  const cluster =
    caller.backend === "kubernetes"
      ? await (
          await import("../../service/team/cluster-site.ts")
        ).openClusterSite(caller, { isPersonal: true, report: printRemark, log })
      : undefined;
  const site = cluster ?? (await openLocal({}));
  const runs = new Session(site, site.host.own).runsIn(undefined);
  // The audit works on a cluster that has no Workflows, and one that is down may come back.
  await runs.check().catch((error: unknown) => printRemark({ severity: "warning", message: messageOf(error) }));
  const token = newToken();
  const listenAt = (port: number): Promise<RunningServer> =>
    listen({
      site,
      log,
      signIn: bySharedToken(site, token, "the token that `wakeless ui` printed"),
      sso: undefined,
      ways: { token: "ui", sso: false },
      scopeFlags: scopeFlagsOf(site, { ...options, context: cluster?.context }),
      address: { host: "127.0.0.1", port },
      loopbackOnly: true,
      publicOrigin: undefined,
    });
  const server = await (options.port === undefined
    ? listenAt(PORTS.ui).catch(() => listenAt(0))
    : listenAt(options.port));
  const interrupted = new Promise<number>((resolve) => {
    const interruptions = onInterruptions(() => {
      interruptions.end();
      resolve(interruptions.exitStatus() ?? EXIT.success);
    });
  });
  stderr.line(`The dashboard for ${(await runs.place()).description} is at:`);
  // A browser sends a fragment to no server.
  stdout.line(`${server.origin}/#token=${token}`, "bold");
  stderr.line("The address holds a token that acts with your rights, so do not share it. Press Ctrl-C to stop.", "dim");
  const status = await interrupted;
  await server.close();
  return status;
}

function checkFlags(flags: ServerFlags): void {
  const given = (names: Record<string, unknown>): string | undefined =>
    Object.keys(names).find((name) => names[name] !== undefined);
  const {
    file,
    runtime,
    maxPods,
    config,
    configmap,
    controllerNamespace,
    keysSecret,
    tlsCert,
    tlsKey,
    tlsName,
    authMode,
  } = flags;
  const stray = meansCluster(flags)
    ? given({ "-f": file, "--runtime": runtime, "--max-pods": maxPods })
    : given({
        "--config": config,
        "--configmap": configmap,
        "--controller-namespace": controllerNamespace,
        "--keys-secret": keysSecret,
        "--auth-mode sso": authMode?.find((mode) => mode === "sso"),
      });
  if (stray)
    throw new UsageError(
      `${stray} applies only to a server for ${meansCluster(flags) ? "this machine" : "a cluster: add -n or -A"}`,
    );
  if ((tlsCert === undefined) !== (tlsKey === undefined)) throw new UsageError("--tls-cert and --tls-key go together");
  if (flags.secure === "false" && (tlsCert ?? tlsName))
    throw new UsageError("--secure=false leaves no use for a certificate");
}

async function doorOfCluster(site: ClusterSite, { authMode }: ServerFlags, sessionKey: Buffer): Promise<Door> {
  const modes = authMode ?? (site.sso ? ["client", "sso"] : ["client"]);
  if (modes.includes("sso") && !site.sso) throw new UsageError("--auth-mode sso needs `sso` in the configuration");
  const redirectUrl = site.sso?.redirectUrl;
  if (modes.includes("sso") && !redirectUrl)
    throw new UsageError("sso.redirectUrl: must be given, as /oauth2/callback at the address that browsers use");
  const settings = modes.includes("sso") && site.sso && redirectUrl ? { ...site.sso, redirectUrl } : undefined;
  const sso = settings && new (await import("../../server/sign-in/oidc.ts")).SingleSignOn(site, settings, sessionKey);
  const takesTokens = modes.includes("client");
  await site.host.checkThatTokensCount();
  await new Session(site, site.host.own).runsIn(undefined).check();
  return {
    signIn: byCluster(site, { takesTokens, sso, otherwise: modes.includes("server") ? asTheServer(site) : undefined }),
    sso,
    ways: { token: takesTokens ? "kubernetes" : undefined, sso: sso !== undefined },
    publicOrigin: settings && new URL(settings.redirectUrl).origin,
  };
}

/** `fragment` follows the address that is printed. */
function doorOfMachine(site: Site, { authMode }: ServerFlags): Door & { fragment: string } {
  const given = process.env[TOKEN_VARIABLE]?.trim();
  // Steps inherit the environment.
  delete process.env[TOKEN_VARIABLE];
  const token = given || newToken();
  const isOpen = authMode?.includes("server");
  return {
    signIn: isOpen
      ? asTheServer(site)
      : bySharedToken(site, token, `the token of ${TOKEN_VARIABLE}, or the one that the server printed`),
    sso: undefined,
    ways: { token: "server", sso: false },
    publicOrigin: undefined,
    fragment: given || isOpen ? "" : `#token=${token}`,
  };
}

async function openCluster(flags: ServerFlags, log: Logger): Promise<ClusterSite> {
  const { openClusterSite } = await import("../../service/team/cluster-site.ts");
  const config = flags.config === undefined ? undefined : await readSource(flags.config);
  return openClusterSite(clusterCallerOf(flags), { ...flags, config, isPersonal: false, report: printRemark, log });
}

export async function serve(flags: ServerFlags): Promise<number> {
  checkFlags(flags);
  const { address: host = "127.0.0.1", port = PORTS.server, tlsCert, tlsKey, keysSecret } = flags;
  const log = meansCluster(flags) ? await jsonLog("info", process.stderr) : TERMINAL_LOG;
  const site = meansCluster(flags) ? await openCluster(flags, log) : await openLocal(flags);

  const isSecure =
    flags.secure === undefined ? Boolean(tlsCert ?? flags.tlsName) || !LOOPBACK.test(host) : flags.secure === "true";
  const ownNames = ["0.0.0.0", "::"].includes(host) ? [] : [host];
  const tlsNames = isSecure && tlsCert === undefined ? [...(flags.tlsName ?? []), ...ownNames] : undefined;
  const keys =
    keysSecret !== undefined && "context" in site
      ? await site.host.shareKeys(keysSecret, (known) => missingKeys(known, tlsNames))
      : new Map(
          Object.entries(await missingKeys(new Map(), tlsNames)).map(([name, text]) => [name, Buffer.from(text)]),
        );
  const keyOf = (name: string): Buffer => keys.get(name) ?? Buffer.alloc(0);
  const certificate: ServerOptions["certificate"] = async () =>
    tlsCert && tlsKey
      ? { cert: await readFile(tlsCert), key: await readFile(tlsKey) }
      : { cert: keyOf(KEY_NAMES.cert), key: keyOf(KEY_NAMES.key) };

  const door =
    "context" in site
      ? { ...(await doorOfCluster(site, flags, keyOf(KEY_NAMES.session))), fragment: "" }
      : doorOfMachine(site, flags);
  const isOpen = Boolean(flags.authMode?.includes("server"));
  const server = await listen({
    ...door,
    site,
    log,
    scopeFlags: scopeFlagsOf(site),
    address: { host, port },
    certificate: isSecure ? certificate : undefined,
    healthAddress: flags.listen,
    loopbackOnly: isOpen && LOOPBACK.test(host),
  });
  const { listen: interruption, exitStatus } = abortOnSignal();
  const signal = interruption();
  // A request, or a probe, says why if this fails.
  void site.index.ready().catch(() => {});
  if (isOpen) log.warn({}, "--auth-mode server: whoever can reach this address acts with the server's rights");
  stdout.line(`${server.origin}/${door.fragment}`, "bold");
  if ("context" in site)
    log.info({ context: site.context, namespace: site.host.namespace, instanceId: site.host.instanceId }, "serving");
  else stderr.line("It runs what it is sent on this machine, as you. Press Ctrl-C to stop it; its runs go on.", "dim");

  // A teardown that the housekeeping is running is left to the next command.
  if ("tendUntil" in site) void site.tendUntil(signal);
  if (!signal.aborted) await once(signal, "abort");
  await server.close();
  await site.host.close();
  return exitStatus();
}
