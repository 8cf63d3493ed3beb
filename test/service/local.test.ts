import { expect, it } from "vitest";
import { temporaryFolder } from "../support/cli.ts";
import { follow, gated, isWaiting, openService, requestFor, testContract, watchUntil } from "./contract.ts";

const home = temporaryFolder();

testContract(() => ({ backend: "local", home }));

it("shows a caller no run of another home, although that one is being watched", async () => {
  const [owner, other] = [home, temporaryFolder()].map((each) => openService({ backend: "local", home: each }));
  const { name, ended } = follow(await owner.submit(requestFor(gated())));
  await watchUntil(owner, name, isWaiting);
  const resumed = watchUntil(owner, name, (run) => run.status.finishedAt);
  expect(await other.getCached(name)).toBeUndefined();
  await owner.changeOne(name, { change: "resume", outputs: [] });
  await Promise.all([resumed, ended]);
});
