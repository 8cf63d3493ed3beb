import type { Container } from "../../../../model/manifest/schema/kubernetes.ts";
import { messageOf } from "../../../../util/errors.ts";
import { ImageError } from "../runtime.ts";
import type { Tracker } from "../tracker.ts";
import type { Engine } from "./engine.ts";

const MAX_REFERENCE_LENGTH = 512;
const REGISTRY = /^(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[0-9a-fA-F:]+\])(?::\d+)?$/;
const NAME = String.raw`[a-z0-9]+(?:(?:[._/]|__|-+)[a-z0-9]+)*`;
const REFERENCE = new RegExp(String.raw`^${NAME}(?::(?<tag>\w[\w.-]{0,127}))?(?<digest>@[a-z0-9]+:[0-9a-f]{32,})?$`);

interface Pull {
  readonly id: Promise<string>;
  readonly abandon: AbortController;
  waiters: number;
}

/** Gets each image at most once in a run, however many steps name it. */
export class Images {
  readonly #engine: Engine;
  readonly #pulls = new Map<string, Pull>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Resolves to the image's ID. The pull itself is abandoned only when nobody waits for it any more. */
  async obtain({ image = "", imagePullPolicy }: Container, tracker: Tracker, abort: AbortSignal): Promise<string> {
    abort.throwIfAborted();
    const key = `${imagePullPolicy ?? ""} ${image}`;
    const pull = this.#pulls.get(key) ?? this.#begin(key, image, imagePullPolicy, tracker);
    pull.waiters += 1;
    return new Promise((settle, fail) => {
      const leave = (): void => {
        pull.waiters -= 1;
        if (pull.waiters > 0) return fail(new Error("the pull is no longer wanted"));
        this.#pulls.delete(key);
        pull.abandon.abort();
      };
      abort.addEventListener("abort", leave);
      void pull.id.then(settle, fail).finally(() => abort.removeEventListener("abort", leave));
    });
  }

  #begin(key: string, image: string, policy: string | undefined, tracker: Tracker): Pull {
    const abandon = new AbortController();
    const pull = { id: this.#fetch(image, policy, tracker, abandon.signal), abandon, waiters: 0 };
    this.#pulls.set(key, pull);
    pull.id.catch(() => this.#pulls.get(key) === pull && this.#pulls.delete(key));
    return pull;
  }

  async #fetch(image: string, policy: string | undefined, tracker: Tracker, abort: AbortSignal): Promise<string> {
    const { qualified, isLatest } = parseReference(image);
    const idOf = (name: string): Promise<string> =>
      this.#engine.call(["image", "inspect", "--format", "{{.Id}}", name], { abort });
    const present = policy === "Always" ? undefined : await idOf(image).catch(() => undefined);
    if (present !== undefined && (policy || !isLatest)) return present;
    if (policy === "Never") {
      throw new ImageError("ErrImageNeverPull", `Container image "${image}" is not present with pull policy of Never`);
    }
    try {
      await this.#engine.call(["pull", "--quiet", qualified], { tracker, abort, timeoutMs: "none" });
      return await idOf(qualified);
    } catch (error) {
      // With no policy stated, an image that was built here, or a laptop that is offline, is no reason to fail.
      if (present !== undefined) return present;
      throw new ImageError("ErrImagePull", `failed to pull image "${image}": ${messageOf(error)}`);
    }
  }
}

/** As on a cluster, a name without a registry means Docker Hub. Podman would ask. */
function parseReference(image: string): { qualified: string; isLatest: boolean } {
  const [first = "", ...rest] = image.split("/");
  const hasRegistry = rest.length > 0 && (/[.:]/.test(first) || first === "localhost");
  const path = hasRegistry ? rest.join("/") : image;
  const match = image.length > MAX_REFERENCE_LENGTH ? null : REFERENCE.exec(path);
  if (match === null || (hasRegistry && !REGISTRY.test(first))) {
    throw new ImageError(
      "InvalidImageName",
      `Failed to apply default image tag "${image}": couldn't parse image name "${image}": invalid reference format`,
    );
  }
  const { tag, digest } = match.groups ?? {};
  return {
    qualified: hasRegistry ? image : `docker.io/${rest.length > 0 ? "" : "library/"}${image}`,
    isLatest: tag === "latest" || (tag === undefined && digest === undefined),
  };
}
