// This machine as a server sees it. Whoever is let in acts as the user of the process.
import { mkdir } from "node:fs/promises";
import { cronUidOf } from "../../../engine/schedule/scheduled-run.ts";
import { type Feedback, type Report, UNATTENDED } from "../../../model/feedback.ts";
import { documentOf, nameOf, type Origin } from "../../../model/input/documents.ts";
import { gatherTemplates } from "../../../model/input/templates.ts";
import { WEBHOOK_CLIENTS } from "../../../model/keys.ts";
import type { SourceDocument } from "../../../model/manifest/documents.ts";
import { UsageError } from "../../../model/service-errors.ts";
import { FairQueue } from "../../../util/fair-queue.ts";
import type { StartedRun, StartOptions, Submission } from "../../backend.ts";
import type { Catalog, Host, Principal, RunFeed, ServiceAccount } from "../../host.ts";
import { LocalBackend, type Provisions } from "../backend.ts";
import { readStored } from "../change.ts";
import { listHome } from "../home.ts";
import { keepHouse } from "../housekeeping.ts";
import { Supplied } from "../kubelet/configuration/supplied.ts";
import { Runner } from "../runner.ts";
import { Ownership } from "../store/ownership.ts";
import { catalogFolderOf, LocalCatalog } from "./catalog.ts";
import { LocalFeed } from "./feed.ts";

export interface LocalHostOptions extends Pick<StartOptions, "runtime" | "maxPods"> {
  readonly home: string;
  /** Secrets and ConfigMaps, checked already. Every run may draw on them. */
  readonly supplied: readonly SourceDocument[];
}

/** Its runs take their templates from the catalog, and a name is taken as it is on a cluster. */
class HostedBackend extends LocalBackend {
  readonly #host: LocalHost;
  readonly #namespace: string;

  constructor(host: LocalHost, namespace: string | undefined, feedback: Feedback) {
    super({ backend: "local", home: host.home, namespace }, feedback, host.provisions);
    this.#host = host;
    this.#namespace = namespace ?? "default";
  }

  override async findOrigin({ kind, name }: Origin): Promise<SourceDocument | undefined> {
    const object = await this.#host.catalog.get({ kind, namespace: this.#namespace, name });
    return object && documentOf(object, `${kind.toLowerCase()}/${name}`);
  }

  override async submit(submission: Submission, options: StartOptions): Promise<StartedRun> {
    const { workflow } = submission.input;
    const templates = await gatherTemplates(workflow, submission.others, (origin) => this.findOrigin(origin));
    const whole = { ...submission, others: [...templates, ...(this.#host.provisions.renewed ?? [])] };
    const { name } = workflow.metadata;
    if (!name) return super.submit(whole, options);
    return this.#host.namings.run("", async () => {
      if (!(await this.find(name))) return super.submit(whole, options);
      throw new UsageError(`a run named "${name}" already exists`, { reason: "Conflict" });
    });
  }
}

export class LocalHost implements Host {
  readonly namespace = undefined;
  readonly instanceId = undefined;
  readonly home: string;
  readonly own: Principal;
  readonly feed: RunFeed;
  readonly catalog: Catalog;
  readonly provisions: Provisions;
  readonly namings = new FairQueue(1);
  readonly #supplied: Supplied;
  readonly #runner = new Runner();
  #ownership: Ownership | undefined;

  constructor({ home, supplied, runtime, maxPods }: LocalHostOptions) {
    this.home = home;
    this.feed = new LocalFeed(home);
    this.catalog = new LocalCatalog(home, (cronUid) => this.#deleteRunsOf(cronUid));
    const renewed = supplied.filter((document) => nameOf(document) !== WEBHOOK_CLIENTS);
    this.provisions = { runner: this.#runner, renewed, runtime, maxPods };
    this.#supplied = new Supplied(supplied.map(({ value }) => value));
    this.own = {
      name: "",
      catalog: this.catalog,
      authorize: async () => {},
      open: (namespace, feedback) => ({
        caller: { backend: "local", home, namespace },
        backend: new HostedBackend(this, namespace, feedback),
      }),
    };
  }

  async secret(_namespace: string, name: string): Promise<ReadonlyMap<string, Buffer>> {
    return this.#supplied.dataOf("Secret", { name, optional: true });
  }

  async actAs({ name }: ServiceAccount): Promise<Principal> {
    return { ...this.own, name };
  }

  /** Of several servers on one home, one at a time follows the schedules. */
  async leads(): Promise<boolean> {
    const folder = catalogFolderOf(this.home);
    if (!this.#ownership) await mkdir(folder, { recursive: true, mode: 0o700 });
    this.#ownership ??= await Ownership.claim(folder);
    return this.#ownership !== undefined;
  }

  keepHouse(report: Report): Promise<void> {
    return keepHouse(this.home, report, { keepsBackoff: true, documents: this.provisions.renewed });
  }

  async close(): Promise<void> {
    this.feed.stop();
    this.#runner.leave();
    this.#ownership?.release();
  }

  async #deleteRunsOf(cronUid: string): Promise<void> {
    const { backend } = this.own.open(undefined, UNATTENDED);
    for (const entry of (await listHome(this.home)).runs) {
      const run = await readStored(entry).catch(() => undefined);
      if (!run || cronUidOf(run.metadata) !== cronUid) continue;
      const handle = await backend.locate({ namespace: run.metadata.namespace, name: entry.id }, false);
      await handle?.change({ change: "delete" }, {});
    }
  }
}
