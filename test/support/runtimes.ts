import { spawnSync } from "node:child_process";
import type { TestContext } from "vitest";

let sandboxWorks: boolean | undefined;

/** Asks the system and not the product, so that a broken sandbox fails its tests instead of skipping them. */
export function skipUnlessSandbox({ skip }: Pick<TestContext, "skip">) {
  const asUser = process.getuid?.() === 0 ? [] : ["--user", "--map-root-user"];
  const probe = [...asUser, "--mount", "--pid", "--fork", "--mount-proc", "true"];
  sandboxWorks ??= spawnSync("unshare", probe).status === 0;
  if (!sandboxWorks) skip("needs the sandbox: Linux, util-linux's unshare, and the right to create namespaces");
}

let podNetworksWork: boolean | undefined;

export function skipUnlessPodNetworks(context: Pick<TestContext, "skip">) {
  skipUnlessSandbox(context);
  const asUser = process.getuid?.() === 0 ? [] : ["--user", "--map-root-user"];
  const script = "slirp4netns --version && ip tuntap add tap mode tap";
  podNetworksWork ??= spawnSync("unshare", [...asUser, "--net", "sh", "-c", script]).status === 0;
  if (!podNetworksWork) context.skip("needs slirp4netns, iproute2 and access to /dev/net/tun");
}
