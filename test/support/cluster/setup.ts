import { execFileSync } from "node:child_process";
import type { TestProject } from "vitest/node";
import { testKubeconfig } from "./environment.ts";

export default function setup(project: TestProject) {
  const { wakeless } = project.getProvidedContext();
  const args = [wakeless, "install", "--crds-only", "--kubeconfig", testKubeconfig()];
  execFileSync(process.execPath, args, { stdio: ["ignore", "ignore", "inherit"] });
}
