// Reads from one repository of an OCI registry.
//
// Whoever writes a manifest chooses the registry, so nothing that it says is trusted: answers are bounded and checked
// against their digests, a login or a token goes only to the origin that asked for it, and no error quotes an answer.
import { createHash } from "node:crypto";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import * as z from "zod";
import { agentFor } from "../../../locations/agents.ts";
import { TransientError } from "../../../locations/errors.ts";
import { isRedirect } from "../../../locations/http-request.ts";
import { PortError } from "../../../reconciler/ports.ts";
import { parseJsonAs } from "../../../util/json.ts";
import type { Login } from "./pull-secrets.ts";
import { DIGEST, DOCKER_HUB, type ImageReference } from "./reference.ts";

const MAX_DOCUMENT_BYTES = 4 * 1024 * 1024;
const MAX_REDIRECTS = 5;
const ACCEPTED_TYPES = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "*/*",
].join(", ");

const token = z
  .string()
  .regex(/^[!-~]*$/)
  .optional();
const grantSchema = z.object({ token, access_token: token });

export interface Access {
  readonly mirror: string | undefined;
  /** Unset asks anonymously. */
  readonly login?: Login;
}

interface Answer {
  readonly response: IncomingMessage;
  /** Of the server that gave it. */
  readonly origin: string;
}

export class Repository {
  readonly #reference: ImageReference;
  readonly #api: URL;
  readonly #isMirrored: boolean;
  readonly #signal: AbortSignal;
  readonly #basic: string | undefined;
  #authorization: string | undefined;
  #tagged: string | undefined;

  constructor(reference: ImageReference, { mirror, login }: Access, signal: AbortSignal) {
    const host = reference.registry === DOCKER_HUB ? "registry-1.docker.io" : reference.registry;
    this.#api = new URL(mirror ?? `https://${host}`);
    const path = this.#api.pathname.replace(/\/$/, "");
    this.#api.pathname = path.split("/").includes("v2") ? `${path}/` : `${path}/v2/`;
    this.#reference = reference;
    this.#isMirrored = mirror !== undefined;
    this.#signal = signal;
    this.#basic = login && `Basic ${login.basic}`;
  }

  /** `version` is a tag or a digest. A lasting failure is a `denied` PortError; anything else thrown is an outage. */
  async read<T>(kind: "manifests" | "blobs", version: string, schema: z.ZodType<T>): Promise<T> {
    const body = await bodyOf(await this.#ask("GET", `${kind}/${version}`));
    if (!DIGEST.test(version)) this.#tagged = digestOf(body, "sha256");
    else if (digestOf(body, version.split(":")[0] ?? "") !== version)
      throw denied(`the registry's answer does not match ${version}`);
    return parse(body, schema);
  }

  /** The digest of what was last read by a tag. */
  get tagged(): string | undefined {
    return this.#tagged;
  }

  /** Docker Hub does not count this question against the quota that the nodes may share. */
  async isTagAt(tag: string, digest: string): Promise<boolean> {
    const { response } = await this.#ask("HEAD", `manifests/${tag}`);
    response.destroy();
    return response.statusCode === 200 && response.headers["docker-content-digest"] === digest;
  }

  async #ask(method: string, path: string): Promise<Answer> {
    const url = new URL(`./${this.#reference.repository}/${path}`, this.#api);
    // How a mirror of several registries learns which one is meant.
    if (this.#isMirrored) url.searchParams.set("ns", this.#reference.registry);
    const answer = await this.#send(method, url, this.#authorization);
    if (answer.response.statusCode !== 401 || answer.origin !== this.#api.origin) return answer;
    answer.response.destroy();
    await this.#authenticate(answer.response.headers["www-authenticate"] ?? "");
    return this.#send(method, url, this.#authorization);
  }

  async #authenticate(challenge: string): Promise<void> {
    const parameter = (name: string): string | undefined => {
      const match = new RegExp(`[ ,]${name}=(?:"([^"]*)"|([^ ,]+))`, "i").exec(challenge);
      return match?.[1] ?? match?.[2];
    };
    const realm = parameter("realm");
    if (/^basic\b/i.test(challenge) && this.#basic) return void (this.#authorization = this.#basic);
    if (!/^bearer /i.test(challenge) || realm === undefined) throw denied("the registry wants credentials");
    const url = this.#follow(realm, this.#api);
    const service = parameter("service");
    if (service !== undefined) url.searchParams.set("service", service);
    url.searchParams.set("scope", parameter("scope") ?? `repository:${this.#reference.repository}:pull`);
    const grant = parse(await bodyOf(await this.#send("GET", url, this.#basic)), grantSchema);
    const granted = grant.token || grant.access_token;
    this.#authorization = granted && `Bearer ${granted}`;
  }

  async #send(method: string, start: URL, authorization: string | undefined): Promise<Answer> {
    let url = start;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const login = authorization && url.origin === start.origin ? { authorization } : {};
      const headers = { accept: ACCEPTED_TYPES, "user-agent": "wakeless", ...login };
      const options = { method, headers, agent: await agentFor(url), signal: this.#signal };
      const response = await new Promise<IncomingMessage>((resolve, reject) =>
        (url.protocol === "https:" ? https : http).get(url, options, resolve).on("error", reject),
      );
      if (!isRedirect(response)) return { response, origin: url.origin };
      response.destroy();
      url = this.#follow(response.headers.location ?? "", url);
    }
    throw denied("the registry redirects too often");
  }

  /** Plain HTTP is for a mirror that the operator configured that way, and only on that mirror's host. */
  #follow(location: string, base: URL): URL {
    const url = URL.canParse(location, base.href) ? new URL(location, base) : undefined;
    const staysOnMirror = url?.protocol === this.#api.protocol && url.hostname === this.#api.hostname;
    if (url === undefined || !(url.protocol === "https:" || staysOnMirror)) {
      throw denied("the registry points to an address that is not HTTPS");
    }
    return url;
  }
}

function denied(reason: string): PortError {
  return new PortError("denied", reason);
}

async function bodyOf({ response }: Answer): Promise<Buffer> {
  const { statusCode: status = 0 } = response;
  if (status !== 200) {
    response.destroy();
    if (status === 408 || status === 429 || status >= 500) {
      throw new TransientError(`status ${status}`, { retryAfter: response.headers["retry-after"] });
    }
    if (status === 401 || status === 403) throw denied("the image is private or does not exist");
    throw denied(status === 404 ? "the registry has no such image" : `the registry answered with status ${status}`);
  }
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Uint8Array>) {
    bytes += chunk.length;
    if (bytes > MAX_DOCUMENT_BYTES) throw denied(`the registry's answer is over ${MAX_DOCUMENT_BYTES} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function digestOf(body: Buffer, algorithm: string): string {
  return `${algorithm}:${createHash(algorithm).update(body).digest("hex")}`;
}

function parse<T>(body: Buffer, schema: z.ZodType<T>): T {
  const parsed = parseJsonAs(schema, body.toString());
  if (parsed === undefined) throw denied("the registry's answer is not in a known format");
  return parsed;
}
