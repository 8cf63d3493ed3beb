import { expect, test } from "vitest";
import { createApp } from "../../src/server/app.ts";
import { SingleSignOn } from "../../src/server/sign-in/oidc.ts";
import { RULES } from "./rules.ts";

test("every route has a rule, which test/cluster/server/rights.test.ts holds it to", () => {
  const site = { host: {} };
  const { routes } = createApp({ site, sso: new SingleSignOn(site, {}, Buffer.alloc(32)) });
  const served = new Set(routes.map(({ method, path }) => `${method} ${path}`));
  // That is where the guards are.
  served.delete("ALL /*");
  expect([...served].sort()).toEqual(Object.keys(RULES).sort());
});
