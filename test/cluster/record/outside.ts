// A folder of the node stands for the world outside the cluster. Each file in it is a thing that a step has made.
import { chmodSync, readdirSync } from "node:fs";
import { temporaryFolder, waitFor } from "../../support/cli.ts";
import { inputs, parameters, shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import type { Scene } from "../cleanup/support/scene.ts";
import { sequence } from "../cleanup/support/steps.ts";

const OUTSIDE_MOUNT = { name: "outside", mountPath: "/outside" };

interface Lease {
  readonly strategy?: string;
  /** What the step does once it has made its thing. */
  readonly rest?: string;
  /** What the teardown does before it removes it. */
  readonly first?: string;
  readonly mounts?: readonly object[];
  readonly spec?: object;
}

export class Outside {
  readonly folder = temporaryFolder();

  constructor() {
    chmodSync(this.folder, 0o777);
  }

  get things() {
    return readdirSync(this.folder).sort();
  }

  /** A run whose one step makes the thing of this name. Its teardown knows that only by a label of the Workflow. */
  run(name: string, thing: string, { strategy, rest = "true", first = "true", mounts = [], spec }: Lease = {}) {
    const container = { volumeMounts: [OUTSIDE_MOUNT, ...mounts] };
    const teardown = { template: "remove", arguments: parameters({ folder: "/outside" }), strategy };
    const removal = `${first} && rm -f {{inputs.parameters.folder}}/{{workflow.labels.thing}}`;
    const templates = [
      sequence("main", "make"),
      shell("make", `trap 'exit 143' TERM; touch /outside/${thing}; ${rest}`, { container, teardown }),
      shell("remove", removal, { container, ...inputs("folder") }),
    ];
    const volumes = [{ name: OUTSIDE_MOUNT.name, hostPath: { path: this.folder } }];
    return workflow(templates, { volumes, ...spec }, { name, labels: { thing } });
  }

  untilMade(thing: string) {
    return waitFor(`${thing} to be made`, () => this.things.includes(thing), PATIENCE);
  }
}

export const STAY = "while true; do sleep 0.2; done";

export async function audited(scene: Scene, ...args: string[]) {
  const { stdout, stderr } = await scene.cli(["audit", "--min-age=0s", "-o", "json", ...args]);
  if (stdout === "") throw new Error(stderr);
  return JSON.parse(stdout);
}
