import { expect, it } from "vitest";
import { temporaryFolder } from "../support/cli.ts";
import {
  follow,
  gated,
  isWaiting,
  openService,
  requestFor,
  testContract,
  untilFinished,
  watchUntil,
} from "./contract.ts";

const home = temporaryFolder();

testContract(() => ({ backend: "local", home }));

it("shows a caller no run of another home, although that one is being watched", async () => {
  const [owner, other] = [home, temporaryFolder()].map((each) => openService({ backend: "local", home: each }));
  const { name, ended } = follow(await owner.submit(requestFor(gated())));
  await watchUntil(owner, name, isWaiting);
  const watch = owner.watch(name, untilFinished());
  const { value: watched } = await watch.next();
  expect(await owner.getCached(name)).toBe(watched);
  expect(await other.getCached(name)).toBeUndefined();
  await watch.return(undefined);
  await owner.changeOne(name, { change: "resume", outputs: [] });
  await ended;
});
