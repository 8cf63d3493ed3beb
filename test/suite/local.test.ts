import { describe, expect, it } from "vitest";
import { skipUnlessSandbox } from "../support/runtimes.ts";
import { fnv1a } from "./graph.ts";
import { localPlace } from "./place.ts";
import { behaviourSuite } from "./suite.ts";

it("checks node IDs with the hash that Argo uses", () => {
  expect(["wf[0]", "wf[0].a", "wf.onExit"].map(fnv1a)).toEqual([511703626, 3986212215, 403321795]);
});

describe("on the host", () => behaviourSuite(localPlace("host")));
describe("in the sandbox", () => behaviourSuite(localPlace("sandbox", skipUnlessSandbox)));
