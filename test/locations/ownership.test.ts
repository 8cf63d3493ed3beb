import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { deleteArtifact, saveFile } from "../../src/locations/artifacts.ts";
import { temporaryFile, temporaryFolder } from "../support/cli.ts";

it.each([
  [false, ["foreign", "unmarked"]],
  [true, ["foreign"]],
])("a run that may have unmarked objects (%s) leaves %j in its folder", async (hasUnmarked, left) => {
  const context = { folder: join(temporaryFolder(), "store"), secret: () => undefined };
  for (const [name, owner] of Object.entries({ own: "me", foreign: "other", unmarked: undefined })) {
    await saveFile({ s3: { key: `k/${name}` } }, temporaryFile("data"), { ...context, owner });
  }
  await deleteArtifact({ s3: { key: "k" }, archive: { none: {} } }, context, { uid: "me", hasUnmarked });
  expect(readdirSync(join(context.folder, "k")).sort()).toEqual(left);
});
