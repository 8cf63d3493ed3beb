import { expect, onTestFinished, test, vi } from "vitest";
import { Credentials } from "../../src/kube/access/credentials.ts";

test("a caller's credentials have nothing of the user's, and ask for their token again as time passes", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const tokens = ["first", "second"];
  const own = new Credentials(
    "test",
    { server: "https://cluster.test" },
    { token: "own", as: "admin", username: "me" },
  );
  const credentials = own.bearing(async () => tokens.shift());
  const first = await credentials.get();
  expect([first.headers, first.auth]).toEqual([{ Authorization: "Bearer first" }, undefined]);
  vi.advanceTimersByTime(60_000);
  expect((await credentials.get()).headers).toEqual({ Authorization: "Bearer second" });
});
