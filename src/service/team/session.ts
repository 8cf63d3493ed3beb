// One caller of a server. Each function that takes a session acts with that caller's rights alone.
import type { Access, Catalog, Host, Principal } from "../../backends/host.ts";
import { UNATTENDED } from "../../model/feedback.ts";
import { LABEL } from "../../model/keys.ts";
import { DNS_LABEL, nameFault } from "../../model/manifest/rules/names.ts";
import type { RunStatus } from "../../model/run/stored-run.ts";
import { UnavailableError, UsageError } from "../../model/service-errors.ts";
import { RunService } from "../run-service.ts";
import type { RunIndex } from "./run-index.ts";

const MAX_LABEL_LENGTH = 63;

/** What a sign-in has told of a person, in the words of OIDC. */
export interface Claims {
  readonly iss?: string | undefined;
  readonly sub: string;
  readonly groups?: readonly string[] | undefined;
  readonly name?: string | undefined;
  readonly email?: string | undefined;
  readonly email_verified?: boolean | undefined;
  readonly preferred_username?: string | undefined;
}

/** What all callers share. */
export interface Site {
  readonly host: Host;
  readonly index: RunIndex;
  /** The operator's. */
  readonly links?: RunStatus["links"];
}

export class Session {
  readonly site: Site;
  readonly principal: Principal;
  readonly claims: Claims;

  constructor(site: Site, principal: Principal, claims: Claims = { sub: principal.name }) {
    this.site = site;
    this.principal = principal;
    this.claims = claims;
  }

  get catalog(): Catalog {
    return this.principal.catalog;
  }

  /** For what the caller creates, as Argo has them. */
  get labels(): Record<string, string> {
    const { sub, email, preferred_username: username } = this.claims;
    const creators = { "": sub, "-email": email?.replace("@", ".at."), "-preferred-username": username };
    const labels = Object.entries(creators).map(
      ([suffix, text = ""]) => [LABEL.creator + suffix, asLabelValue(text)] as const,
    );
    const { instanceId = "" } = this.site.host;
    return Object.fromEntries([...labels, [LABEL.instanceId, instanceId] as const].filter(([, value]) => value !== ""));
  }

  /** With no namespace it spans all that is served. */
  runsIn(namespace: string | undefined): RunService {
    const { caller, backend } = this.principal.open(this.scopeOf(namespace), UNATTENDED);
    return new RunService(caller, UNATTENDED, backend);
  }

  authorize(access: Access): Promise<void> {
    const isShared = access.resource === "clusterworkflowtemplates";
    return this.principal.authorize({ ...access, namespace: isShared ? undefined : this.scopeOf(access.namespace) });
  }

  scopeOf(namespace: string | undefined): string | undefined {
    return scopeOn(this.site.host, namespace);
  }
}

/** The namespace that a request means. Unset is all of them. */
export function scopeOn({ namespace: served }: Host, namespace: string | undefined): string | undefined {
  if (namespace === undefined) return served;
  const fault = nameFault(namespace, DNS_LABEL);
  if (fault !== undefined) throw new UsageError(`namespace: ${fault}`);
  if ((served ?? namespace) === namespace) return namespace;
  throw new UnavailableError(`this server serves only namespace ${served}`, { reason: "Forbidden" });
}

function asLabelValue(text: string): string {
  return text
    .replaceAll(/[^\w.-]/g, "-")
    .slice(-MAX_LABEL_LENGTH)
    .replaceAll(/^[^a-z\d]+|[^a-z\d]+$/gi, "");
}
