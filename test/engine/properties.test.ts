import fc from "fast-check";
import { expect, test } from "vitest";
import { parseNodeSelector } from "../../src/engine/edits/node-selector.ts";
import { ActionRefusal } from "../../src/model/errors.ts";
import { importStatus } from "../../src/model/record/import-status.ts";
import { endingOfFailure, evidenceOf, failed } from "../../src/model/run/verdict.ts";
import { seeded, soupOf } from "../support/properties.ts";

test("a verdict reads back, also after evidence that imitates one", () => {
  const evidence = fc
    .array(
      fc.oneof(
        soupOf("[ ] , fault: reason: x"),
        fc.constantFrom(" [fault: System, reason: Evicted", ", never began", "]"),
      ),
    )
    .map((all) => all.join(""));
  const verdicts = fc.record({
    fault: fc.constantFrom("User", "System", "Unknown"),
    reason: fc.stringMatching(/^\w+$/),
    permanent: fc.boolean(),
    neverBegan: fc.boolean(),
    cleanupOnFailure: fc.boolean(),
    rule: fc.constantFrom(undefined, "Count", "FailIndex", "FailJob", "Ignore"),
  });
  const property = fc.property(evidence, verdicts, evidence, (text, verdict, reason) => {
    for (const given of [verdict, { ...verdict, reason }]) {
      const { phase, message, verdict: stored } = endingOfFailure(failed(text, given));
      const { node } = importStatus({ nodes: { node: { type: "Pod", phase, message } } }, {}).nodes;
      expect([node.verdict, evidenceOf(node)]).toEqual([stored, text.trim()]);
      expect({ permanent: false, neverBegan: false, cleanupOnFailure: false, ...stored, reason }).toEqual({
        ...given,
        reason,
      });
    }
  });
  fc.assert(property, seeded(300));
});

const texts = soupOf(String.raw`displayName phase inputs.parameters. .value = == != ! , \ a (0:a)`);

test("a node selector with its value escaped picks exactly the nodes of that name", () => {
  const property = fc.property(texts, texts, (name, other) => {
    const picks = parseNodeSelector(`displayName=${name.replaceAll(/[\\,=]/g, "\\$&")}`);
    expect([picks({ displayName: name }), picks({ displayName: other })]).toEqual([true, name === other]);
  });
  fc.assert(property, seeded(300));
});

test("any other text is a node selector or a refusal", () => {
  const property = fc.property(texts, (text) => {
    try {
      parseNodeSelector(text)({});
    } catch (error) {
      expect(error).toBeInstanceOf(ActionRefusal);
    }
  });
  fc.assert(property, seeded(300));
});
