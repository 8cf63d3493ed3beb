import { describe, expect, test } from "vitest";
import { findSteps } from "../../src/views/steps/find.ts";
import { Outline } from "../../src/views/steps/outline.ts";
import { upcomingIn } from "../../src/views/steps/upcoming.ts";
import { answer } from "../../src/views/why/answer.ts";
import { describeDelay } from "../../src/views/why/dependencies.ts";
import { dag, failing, step, steps, work } from "../engine/builders.ts";
import { workflow } from "../support/workflows.ts";
import { at, during, ended } from "./runs.ts";

const commands = {
  wakeless: (run, verb, ...rest) => ["wakeless", verb, run.metadata.name, ...rest].join(" "),
  kubectl: (_, ...words) => ["kubectl", ...words].join(" "),
};
const slow = { behave: () => ({ seconds: 600 }) };
const single = (template = {}, spec = {}) => workflow([{ ...work, ...template }], spec);

function why(run, { step: reference = undefined as string | undefined, ...given } = {}) {
  const facts = {
    now: at(90),
    driver: { state: "unseen" },
    children: [],
    warnings: [],
    holders: [],
    gaps: [],
    ...given,
  };
  const outline = new Outline(run);
  const { sentences, next } = answer(
    { run, outline, facts, commands } as never,
    reference ? findSteps(outline, reference)[0] : undefined,
  );
  return [...sentences, next.advice, next.command].filter(Boolean).join("\n");
}

describe("a failed run", () => {
  const exits = (exitCode: number, reason?: string) => ({ behave: () => ({ exitCode, reason }) });
  const evicted = { behave: () => ({ evicted: true }) };
  const rule = (action) => ({
    podFailurePolicy: { rules: [{ action, onExitCodes: { operator: "In", values: [42] } }] },
  });

  test.each([
    [{}, exits(1), "It has no retryStrategy, so it was not tried again."],
    [{ retryStrategy: { limit: 2 } }, exits(1), "It failed 3 times, which used up retryStrategy.limit (2)."],
    [{ retryStrategy: { retryPolicy: "OnError" } }, exits(1), "retryPolicy does not cover"],
    [{ retryStrategy: { expression: "false" } }, exits(1), "gave up after 1 attempt: retryStrategy.expression"],
    [{ retryStrategy: {} }, exits(128, "StartError"), "Another attempt would end the same way"],
    [{ retryStrategy: {}, ...rule("FailIndex") }, exits(42), "(FailIndex) ruled out a retry"],
    [rule("FailJob"), exits(42), "(FailJob) failed the whole run"],
    [{}, exits(137, "OOMKilled"), "Raise the step's memory limit"],
    [{}, evicted, "It may have begun, and has no retryStrategy"],
    [{ retryStrategy: {}, disruptionLimit: 1 }, evicted, "disrupted 2 times, which used up disruptionLimit (1)"],
    [
      { disruptionLimit: 2 },
      { behave: () => ({ rejected: true }) },
      "disrupted 3 times, which used up disruptionLimit (2)",
    ],
  ])("names the rule or budget that decided: %j", (template, options, sentence) => {
    const text = why(ended(single(template), options));
    expect(text).toContain(sentence);
    expect(text).not.toMatch(/other step|The run says/);
  });

  test("blames the first real cause, not what was tolerated, retried, stopped or cleaning up", () => {
    const tasks = [
      step("optional", { continueOn: { failed: true } }),
      step("flaky", { template: "again" }),
      step("real", { dependencies: ["optional", "flaky"] }),
      step("later", { dependencies: ["real"] }),
    ];
    const again = { ...work, name: "again", retryStrategy: { limit: 1 } };
    const run = ended(dag(tasks, {}, { onExit: "work" }, [again]), failing(/optional|flaky\(0\)|real|onExit/));

    expect(why(run).split("\n")[1]).toMatch(/^Step real failed.*exit code 1/);
    expect(why(run, { step: "later" })).toMatch(
      /^Step later was omitted: depends condition not met\.\nStep real failed/,
    );
    expect(why(run, { step: "flaky" })).toContain("after 1 failed attempt");
    expect(why(run, { step: "flaky(0)" })).toContain("the last attempt, flaky(1), succeeded");
  });

  test("blames a failure that a later task only reacted to", () => {
    const tasks = [step("a"), step("alert", { depends: "a.Failed" }), step("b", { depends: "a" })];
    expect(why(ended(dag(tasks), failing(/\.a$/)))).toMatch(/ago\.\nStep a failed/);
  });

  test("names the enclosing template's budget, and only its last attempt's step", () => {
    const text = why(ended(steps([[step("a")]], { retryStrategy: { limit: 1 } }), failing(/a$/)));
    expect(text).toContain("Step main(1).a failed");
    expect(text).toContain("which holds it, ran 2 times: No more retries left.");
    expect(text).not.toContain("other step");
  });

  test("tells a stop, and an invalid manifest, from a step's failure", () => {
    const stop = { ...slow, edits: { 5: (run) => void (run.spec = { ...run.spec, shutdown: "Stop" }) } };
    expect(why(ended(steps([[step("a")]]), stop))).toMatch(
      /Step a was stopped after \ds: .*Stop\.\nTo go on.*\nwakeless retry wf$/,
    );
    expect(why(ended(single({}, { entrypoint: "nope" })))).toMatch(/It says: .*nope.*\nMend what the message names/);
  });
});

describe("a run that waits", () => {
  test("for a backoff says when the next attempt is due", () => {
    const run = during(90, single({ retryStrategy: { limit: 1, backoff: { duration: "5m" } } }), failing(/./));
    expect(why(run)).toMatch(/backing off for 1m2\ds, and its next attempt starts in 3m3\ds\./);
  });

  test("for a person gives the command, with the outputs that have no default", () => {
    const outputs = { parameters: [{ name: "verdict", valueFrom: { supplied: {} } }] };
    const run = during(
      90,
      steps([[step("approve", { template: "gate" })]], {}, {}, [{ name: "gate", suspend: {}, outputs }]),
    );
    expect(why(run)).toContain("Step approve has waited 1m30s for someone to resume it.");
    expect(why(run)).toMatch(/wakeless resume wf --node-field-selector displayName=approve -p verdict=VALUE$/);
    expect(why(during(90, steps([[step("a")]], {}, { suspend: true })))).toMatch(/is suspended.*wakeless resume wf$/s);
  });

  test("for a lock names the step of its own that holds it", () => {
    const locked = { ...work, name: "locked", synchronization: { mutexes: [{ name: "db" }] } };
    const run = during(
      90,
      dag([step("a", { template: "locked" }), step("b", { template: "locked" })], {}, {}, [locked]),
      slow,
    );
    expect(why(run, { holders: [run] })).toContain(
      "Step b has waited 1m30s for the mutex db.\nIt is held by step a of this run.",
    );
  });

  test("for a dependency names the one that is under way, however far back", () => {
    const delays = (manifest) => {
      const outline = new Outline(during(90, manifest, slow));
      return upcomingIn(outline, outline.root).map((each) => describeDelay(outline, each, at(90)).sentences[0]);
    };
    const waiting = (name) =>
      `Step ${name} has not started: for 1m30s it has waited for what comes before it, and now for a.`;
    expect(delays(dag([step("a"), step("b", { depends: "a" }), step("c", { depends: "b.Failed" })]))).toEqual([
      waiting("b"),
      waiting("c"),
    ]);
    expect(delays(steps([[step("a")], [step("b")], [step("c")]]))).toEqual([waiting("b"), waiting("c")]);
    expect(delays(dag([step("a"), step("b")], { parallelism: 1 }))).toEqual([
      expect.stringContaining("parallelism limit"),
    ]);
  });

  test("for nothing is not said to lack a controller merely because there is no Lease", () => {
    const run = during(90, single(), slow);
    const lease = { namespace: "ops", name: "wakeless", renewedAt: new Date(at(0)).toISOString() };
    expect(why(run)).toMatch(/Step work has been running.* for 1m30s, and shows no trouble/);
    expect(why(run, { driver: { state: "lapsed", lease } })).toContain(
      "Lease ops/wakeless, which was last renewed 1m30s ago",
    );
    expect(why({ ...run, status: undefined })).toMatch(/waited 1m30s for a controller.*wakeless install/s);
    expect(why(run, { gaps: ["Events: forbidden"] })).toContain("could not use Events: forbidden.");
  });
});
