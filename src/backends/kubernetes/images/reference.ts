// Image names, read as a container runtime reads them.

export interface ImageReference {
  readonly registry: string;
  readonly repository: string;
  readonly tag: string | undefined;
  readonly digest: string | undefined;
}

export const DOCKER_HUB = "docker.io";

const MAX_NAME_LENGTH = 255;
const HOST = /^(?:[a-z\d](?:[a-z\d.-]*[a-z\d])?|\[[a-f\d:]+\])(?::\d{1,5})?$/i;
const PATH_COMPONENT = /^[a-z\d]+(?:(?:[._]|__|-+)[a-z\d]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
export const DIGEST = /^(?:sha256:[a-f\d]{64}|sha512:[a-f\d]{128})$/;

/** Undefined if the text is not an image's name. */
export function parseReference(image: string): ImageReference | undefined {
  const [named = "", digest, ...excess] = image.split("@");
  const colon = named.lastIndexOf(":");
  const hasTag = colon > named.lastIndexOf("/");
  const name = hasTag ? named.slice(0, colon) : named;
  const tag = hasTag ? named.slice(colon + 1) : undefined;

  const [first = "", ...rest] = name.split("/");
  const namesHost = rest.length > 0 && (/[.:A-Z]/.test(first) || first === "localhost");
  const host = namesHost ? first.toLowerCase() : DOCKER_HUB;
  const path = namesHost ? rest : [first, ...rest];

  const isValid =
    excess.length === 0 &&
    name.length <= MAX_NAME_LENGTH &&
    HOST.test(host) &&
    URL.canParse(`https://${host}`) &&
    path.every((component) => PATH_COMPONENT.test(component)) &&
    (tag === undefined || TAG.test(tag)) &&
    (digest === undefined || DIGEST.test(digest));
  if (!isValid) return undefined;

  const registry = host === "index.docker.io" ? DOCKER_HUB : host;
  const isOfficial = registry === DOCKER_HUB && path.length === 1;
  return { registry, repository: (isOfficial ? ["library", ...path] : path).join("/"), tag, digest };
}

/** What the registry is asked for. A digest makes the tag irrelevant. */
export function versionOf({ tag, digest }: ImageReference): string {
  return digest ?? tag ?? "latest";
}
