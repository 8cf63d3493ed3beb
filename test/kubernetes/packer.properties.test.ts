import { gunzipSync, inflateRawSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { NodePacker } from "../../src/backends/kubernetes/adapters/node-packer.ts";
import { seeded } from "../support/properties.ts";

const message = fc.oneof(fc.string({ unit: "binary" }), fc.constant("long ".repeat(20_000)));
const change = fc.record({ from: fc.nat(400), count: fc.nat(3), message });
const round = fc.record({ added: fc.nat(150), changes: fc.array(change, { maxLength: 3 }) });

test("after any changes, the packed nodes are one gzip stream of the nodes as they are", () => {
  const property = fc.property(fc.array(round, { minLength: 1, maxLength: 5 }), (rounds) => {
    const nodes = {};
    const packer = new NodePacker(nodes);
    for (const { added, changes } of rounds) {
      const size = Object.keys(nodes).length;
      const changed = Array.from({ length: added }, (_, index) => `n"${size + index}`);
      for (const id of changed) nodes[id] = { id, name: id, type: "Pod", phase: "Pending" };
      for (const { from, count, message } of changes) {
        for (const id of Object.keys(nodes).slice(from, from + count)) {
          nodes[id].message = message;
          changed.push(id);
        }
      }
      packer.noteChanges(changed);
      const packed = packer.pack();
      expect(gunzipSync(packed).toString()).toBe(JSON.stringify(nodes));
      // A reader that stops at the end of the first member gets all of it too.
      expect(inflateRawSync(packed.subarray(10)).toString()).toBe(JSON.stringify(nodes));
    }
  });
  fc.assert(property, seeded(40));
});
