import { it } from "vitest";
import { outputOf } from "../../../tools/testcluster/process.ts";
import { skipUnlessTestCluster } from "../../support/cluster/environment.ts";
import { ownImage } from "../../support/cluster/fixture.ts";
import { expectCompleteSbom } from "../../support/sbom.ts";

it("our image carries a valid SBOM of all that is bundled", async (context) => {
  skipUnlessTestCluster(context, "own image");
  const read = `process.stdout.write(fs.readFileSync("/opt/wakeless/wakeless.cdx.json"))`;
  const flags = ["--rm", "--network=none", "--entrypoint=node"];
  await expectCompleteSbom(await outputOf("podman", ["run", ...flags, await ownImage(), "-e", read]));
});
