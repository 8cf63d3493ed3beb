// Finds what an image runs: in the operator's map, else in its registry. This is the controller's one outside call.
import { createHash } from "node:crypto";
import * as z from "zod";
import { TransientError } from "../../../locations/errors.ts";
import { PortError } from "../../../reconciler/ports.ts";
import { retryAfterMs } from "../../../util/backoff.ts";
import type { Clock } from "../../../util/clock.ts";
import { type ImageEntrypoint, readEntrypoint } from "./image-config.ts";
import { type Login, loginsFor } from "./pull-secrets.ts";
import { type ImageReference, parseReference, versionOf } from "./reference.ts";
import { type Access, Repository } from "./repository.ts";

export type { ImageEntrypoint };

/** Called only if an anonymous look-up has failed, and the operator allows it. */
type ReadLogins = () => Promise<readonly Login[]>;

const DEADLINE_MS = 15_000;
/** A tag can be moved, so even a good answer expires. */
const ANSWER_LIFETIME_MS = 60_000;
/** Spares a registry the same failing question from each step of a wide loop. */
const FAILURE_LIFETIME_MS = 2_000;
const OUTAGE_TIMEOUT_MS = 5 * 60_000;
/** Failures that are further apart than this belong to different outages. */
const OUTAGE_GAP_MS = 3 * 60_000;
const MAX_CACHED_IMAGES = 1_000;

const words = z.array(z.string()).default([]);
const mirrorSchema = z
  .url({ protocol: /^https?$/ })
  .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), "leave the credentials out: they come from pull secrets");

export const imageSettingsSchema = z
  .strictObject({
    /** By image. A name with no tag and no digest stands for every version. */
    entrypoints: z
      .record(z.string(), z.strictObject({ entrypoint: words, cmd: words, user: z.string().optional() }))
      .superRefine((entries, context) => {
        for (const image of Object.keys(entries).filter((name) => parseReference(name) === undefined)) {
          context.addIssue({ code: "custom", path: [image], message: "not a valid image name" });
        }
      })
      .default({}),
    /** By registry host, or "*" for every other. A mirrored registry is never asked itself. */
    mirrors: z.record(z.string(), mirrorSchema).default({}),
    askRegistries: z.boolean().default(true),
    /** Off unless asked for, since it needs the right to read Secrets. */
    usePullSecrets: z.boolean().default(false),
  })
  .prefault({});

export type ImageSettings = z.infer<typeof imageSettingsSchema>;

interface Known {
  readonly image: ImageEntrypoint;
  /** Where its tag pointed. */
  readonly digest: string | undefined;
}

interface Lookup {
  readonly answer: Promise<ImageEntrypoint>;
  /** Infinite while it is in flight, and for a digest. */
  expiresAt: number;
  /** The last good answer, which stands during an outage. */
  known?: Known;
  outage?: { since: number; lastSeen: number };
}

export class ImageLookup {
  readonly #configured = new Map<string, ImageEntrypoint>();
  readonly #settings: ImageSettings;
  readonly #clock: Clock;
  /** The oldest first. */
  readonly #lookups = new Map<string, Lookup>();

  constructor(settings: ImageSettings, clock: Clock) {
    for (const [image, entry] of Object.entries(settings.entrypoints)) {
      const reference = parseReference(image);
      if (reference !== undefined) this.#configured.set(keyOf(reference, reference.digest ?? reference.tag), entry);
    }
    this.#settings = settings;
    this.#clock = clock;
  }

  /** Throws a PortError: `transient` early in a registry's outage, otherwise `denied`. */
  async entrypointOf(image: string, readLogins?: ReadLogins): Promise<ImageEntrypoint> {
    try {
      return await this.#find(image, readLogins);
    } catch (error) {
      if (!(error instanceof PortError)) throw error;
      const advice =
        error.kind === "denied"
          ? ". Give the step a `command`, or list the image under `images.entrypoints` in the controller's configuration"
          : "";
      const message = `cannot find the entrypoint of image "${image}": ${error.message}${advice}`;
      throw new PortError(error.kind, message, { cause: error });
    }
  }

  /** As the image states it, and undefined for root. Throws like `entrypointOf`, with the bare cause. */
  async userOf(image: string, readLogins?: ReadLogins): Promise<string | undefined> {
    return (await this.#find(image, readLogins)).user;
  }

  async #find(image: string, readLogins: ReadLogins | undefined): Promise<ImageEntrypoint> {
    const reference = parseReference(image);
    if (reference === undefined) throw new PortError("denied", "that is not a valid image name");
    const key = keyOf(reference, versionOf(reference));
    const configured = this.#configured.get(key) ?? this.#configured.get(keyOf(reference, undefined));
    if (configured !== undefined) return configured;
    const { askRegistries, usePullSecrets, mirrors } = this.#settings;
    if (!askRegistries) throw new PortError("denied", "registry look-ups are turned off");

    const mirror = mirrors[Object.hasOwn(mirrors, reference.registry) ? reference.registry : "*"];
    let answer = this.#ask(reference, { mirror });
    if (!usePullSecrets || !readLogins || (await succeeds(answer))) return answer;
    // A login goes to the host that it names, so a mirror never learns the one for the registry behind it.
    const host = mirror === undefined ? reference.registry : new URL(mirror).host;
    for (const login of loginsFor(await readLogins(), host, reference.repository)) {
      answer = this.#ask(reference, { mirror, login });
      if (await succeeds(answer)) break;
    }
    return answer;
  }

  /** An answer that needed a login is cached only for callers with the same login. */
  #ask(reference: ImageReference, access: Access): Promise<ImageEntrypoint> {
    const asker = access.login ? createHash("sha256").update(access.login.basic).digest("hex") : "";
    const key = `${keyOf(reference, versionOf(reference))} ${asker}`;
    const previous = this.#lookups.get(key);
    if (previous !== undefined && this.#clock.now() < previous.expiresAt) return previous.answer;
    const lookup = this.#lookUp(reference, access, previous);
    this.#lookups.delete(key);
    this.#lookups.set(key, lookup);
    const [oldest] = this.#lookups.keys();
    if (oldest !== undefined && this.#lookups.size > MAX_CACHED_IMAGES) this.#lookups.delete(oldest);
    return lookup.answer;
  }

  #lookUp(reference: ImageReference, access: Access, { known, outage }: Partial<Lookup> = {}): Lookup {
    const answered = (answer: Known): ImageEntrypoint => {
      lookup.known = answer;
      lookup.expiresAt = reference.digest ? Infinity : this.#clock.now() + ANSWER_LIFETIME_MS;
      return answer.image;
    };
    const failed = (error: unknown): ImageEntrypoint => {
      const now = this.#clock.now();
      lookup.expiresAt = now + FAILURE_LIFETIME_MS;
      if (error instanceof PortError) throw error;
      const since = outage !== undefined && now - outage.lastSeen <= OUTAGE_GAP_MS ? outage.since : now;
      const askedMs = error instanceof TransientError ? retryAfterMs(error.retryAfter, now) : 0;
      lookup.expiresAt = Math.max(lookup.expiresAt, now + Math.min(askedMs, OUTAGE_TIMEOUT_MS));
      if (known) {
        lookup.expiresAt = Math.max(lookup.expiresAt, now + ANSWER_LIFETIME_MS);
        return (lookup.known = known).image;
      }
      lookup.outage = { since, lastSeen: askedMs > 0 ? lookup.expiresAt : now };
      const kind = now - since < OUTAGE_TIMEOUT_MS ? "transient" : "denied";
      throw new PortError(kind, `the registry is unavailable (${causeOf(error)})`, { cause: error });
    };
    const lookup: Lookup = {
      answer: this.#askRegistry(reference, access, known).then(answered, failed),
      expiresAt: Infinity,
    };
    return lookup;
  }

  async #askRegistry(reference: ImageReference, access: Access, known: Known | undefined): Promise<Known> {
    const deadline = new AbortController();
    const cancel = this.#clock.after(DEADLINE_MS, () =>
      deadline.abort(new Error(`no answer in ${DEADLINE_MS / 1000}s`)),
    );
    try {
      const repository = new Repository(reference, access, deadline.signal);
      if (known?.digest && (await repository.isTagAt(versionOf(reference), known.digest))) return known;
      return { image: await readEntrypoint(repository, versionOf(reference)), digest: repository.tagged };
    } catch (error) {
      deadline.signal.throwIfAborted();
      throw error;
    } finally {
      cancel();
    }
  }
}

function succeeds(answer: Promise<unknown>): Promise<boolean> {
  return answer.then(
    () => true,
    () => false,
  );
}

function keyOf({ registry, repository }: ImageReference, version: string | undefined): string {
  return `${registry}/${repository} ${version ?? "*"}`;
}

/** A connection that fails on every address of a host has an error for each. */
function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error instanceof AggregateError ? causeOf(error.errors[0]) : error.message;
}
