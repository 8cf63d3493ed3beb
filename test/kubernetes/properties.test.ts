import fc from "fast-check";
import { expect, test } from "vitest";
import { parseReference } from "../../src/backends/kubernetes/images/reference.ts";
import { readFrames, writeFrame } from "../../src/executor/capture/frames.ts";
import { seeded, soupOf } from "../support/properties.ts";

test("a frame amid other lines reads back, and one that is cut or changed gives nothing else", () => {
  const noise = soupOf("wakeless1 result ok aGk= 0123456789abcdef");
  const property = fc.property(
    fc.string({ unit: "grapheme" }),
    noise,
    fc.nat(),
    noise,
    (content, line, place, damage) => {
      const contentOf = (text) => readFrames(`${line}\n${text}${line}`).get("result")?.content.toString();
      const frame = writeFrame("result", content);
      const at = place % frame.length;
      expect(contentOf(frame)).toBe(content);
      for (const damaged of [frame.slice(0, at), frame.slice(0, at) + damage + frame.slice(at + 1)]) {
        expect([undefined, content]).toContain(contentOf(damaged));
      }
    },
  );
  fc.assert(property, seeded(300));
});

test("an image's name is refused, or means the same in full and stays within its registry's path", () => {
  const names = soupOf(
    `a b1 A / / . .. : :5000 :v1 - _ localhost docker.io r.example [::1] @ ? # % @sha256:${"a".repeat(64)}`,
  );
  const property = fc.property(names, (image) => {
    const reference = parseReference(image);
    if (!reference) return;
    const { registry, repository, tag, digest } = reference;
    expect(new URL(`https://${registry}/v2/${repository}`).pathname).toBe(`/v2/${repository}`);
    // A host with no dot or port is told from a path only by its capitals, which the reference has lost.
    const host = /[.:]|^localhost$/.test(registry) ? registry : registry.toUpperCase();
    expect(parseReference(`${host}/${repository}${tag ? `:${tag}` : ""}${digest ? `@${digest}` : ""}`)).toEqual(
      reference,
    );
  });
  fc.assert(property, seeded(2000));
});
