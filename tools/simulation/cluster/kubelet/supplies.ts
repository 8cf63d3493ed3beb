import type { Container, ContainerState } from "../objects.ts";

type Waiting = NonNullable<ContainerState["waiting"]>;

/** What a container needs in order to start. An image or Secret with `missing` in its name is absent until supplied. */
export class Dependencies {
  registryIsDown = false;
  readonly #supplied = new Set<string>();

  supply(name: string): void {
    this.#supplied.add(name);
  }

  /** Why the container cannot start, after `failures` earlier tries. */
  obstacleTo({ image, envFrom }: Container, failures: number): Waiting | undefined {
    if (image !== image.toLowerCase()) {
      return { reason: "InvalidImageName", message: `Failed to apply default image tag "${image}"` };
    }
    if (this.registryIsDown || this.#lacks(image)) {
      return failures % 2 === 0
        ? { reason: "ErrImagePull", message: `failed to pull and unpack image "${image}"` }
        : { reason: "ImagePullBackOff", message: `Back-off pulling image "${image}"` };
    }
    const secret = envFrom?.map(({ secretRef }) => secretRef?.name ?? "").find((name) => this.#lacks(name));
    if (secret === undefined) return undefined;
    return { reason: "CreateContainerConfigError", message: `secret "${secret}" not found` };
  }

  #lacks(name: string): boolean {
    return name.includes("missing") && !this.#supplied.has(name);
  }
}
