// This machine, for a server: what it is given in files, and the work that goes on between requests.
import { findHome } from "../../backends/local/home.ts";
import { LocalHost } from "../../backends/local/hosting/local-host.ts";
import { CATALOG_KINDS } from "../../model/catalog.ts";
import { accept, type Report } from "../../model/feedback.ts";
import { errorIn, kindOf, nameOf, namespaceOf } from "../../model/input/documents.ts";
import { checkSupplied } from "../../model/input/supplied.ts";
import { checkDocument } from "../../model/manifest/check.ts";
import { mapAt } from "../../model/manifest/data.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { isError } from "../../model/manifest/problem.ts";
import { messageOf } from "../../util/errors.ts";
import { sleep } from "../../util/waiting.ts";
import type { StartOptions } from "../run-service.ts";
import { createInCatalog, replaceInCatalog } from "./catalog.ts";
import { LocalSchedules } from "./local-schedules.ts";
import { RunIndex } from "./run-index.ts";
import { Session, type Site } from "./session.ts";

const SCHEDULE_INTERVAL_MS = 500;
const HOUSEKEEPING_INTERVAL_MS = 2000;
const MAX_REMARKS_REMEMBERED = 1000;
const SUPPLIED_KINDS = ["Secret", "ConfigMap"];

export interface LocalSiteOptions extends Pick<StartOptions, "runtime" | "maxPods"> {
  /** Templates, schedules and bindings are stored. Secrets and ConfigMaps last as long as the process. */
  readonly documents: readonly SourceDocument[];
  readonly report: Report;
}

export interface LocalSite extends Site {
  /** Follows the schedules, cleans up after runs that have lost their owner, and removes those that have expired. */
  tendUntil(signal: AbortSignal): Promise<void>;
}

async function store(session: Session, document: SourceDocument): Promise<void> {
  const kind = CATALOG_KINDS.find((each) => each === kindOf(document));
  if (!kind) return;
  const name = { kind, namespace: namespaceOf(document) ?? "default", name: nameOf(document) ?? "" };
  const { resourceVersion: _, ...metadata } = mapAt(document.value, "metadata");
  const object = { ...mapAt(document.value), metadata };
  await ((await session.catalog.get(name)) ? replaceInCatalog : createInCatalog)(session, name, object);
}

function check(documents: readonly SourceDocument[], report: Report): void {
  const kinds = [...CATALOG_KINDS, ...SUPPLIED_KINDS];
  const faults = documents.flatMap((document) => {
    if (!kinds.includes(kindOf(document) ?? ""))
      return errorIn(document, ["kind"], `a server takes only ${kinds.join(", ")}`);
    if (nameOf(document) === undefined) return errorIn(document, ["metadata"], "it needs a name");
    return checkDocument(document.value)
      .filter((problem) => isError(problem) && !problem.unsupported)
      .map(document.locate);
  });
  accept(faults, report);
}

/** Work that is repeated would say the same thing again and again. */
function onlyNews(report: Report): Report {
  const said = new Set<string>();
  return (remark) => {
    if (said.size > MAX_REMARKS_REMEMBERED) said.clear();
    if (!said.has(remark.message)) report(remark);
    said.add(remark.message);
  };
}

export async function openLocalSite({ documents, report, ...options }: LocalSiteOptions): Promise<LocalSite> {
  check(documents, report);
  const supplied = checkSupplied(
    documents.filter((each) => SUPPLIED_KINDS.includes(kindOf(each) ?? "")),
    report,
  );
  const host = new LocalHost({ ...options, home: findHome(), supplied });
  const tell = onlyNews(report);
  const warn = (trouble: unknown): void => tell({ severity: "warning", message: messageOf(trouble) });
  const site = { host, index: new RunIndex(host.feed, warn) };
  const session = new Session(site, host.own);
  for (const document of documents) await store(session, document);

  const repeat = async (work: () => Promise<unknown>, intervalMs: number, signal: AbortSignal): Promise<void> => {
    for (; !signal.aborted; await sleep(intervalMs, signal)) await work().catch(warn);
  };
  let schedules: LocalSchedules | undefined;
  const followSchedules = async (): Promise<void> => {
    if (await host.leads()) (await (schedules ??= new LocalSchedules(session)).sync()).forEach(warn);
  };
  return {
    ...site,
    async tendUntil(signal) {
      await Promise.all([
        repeat(followSchedules, SCHEDULE_INTERVAL_MS, signal),
        repeat(() => host.keepHouse(tell), HOUSEKEEPING_INTERVAL_MS, signal),
      ]);
    },
  };
}
