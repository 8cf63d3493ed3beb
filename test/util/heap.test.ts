import fc from "fast-check";
import { expect, test } from "vitest";
import { Heap } from "../../src/util/heap.ts";

test("a heap gives its least member, whichever members were removed", () => {
  fc.assert(
    fc.property(fc.array(fc.record({ rank: fc.nat(20), isRemoved: fc.boolean() }), { maxLength: 60 }), (members) => {
      const heap = new Heap<(typeof members)[number]>((a, b) => a.rank < b.rank);
      for (const member of members) heap.add(member);
      for (const member of members) if (member.isRemoved) heap.remove(member);
      const kept = members.filter(({ isRemoved }) => !isRemoved);
      expect(heap.members()).toEqual(kept);

      const drained = [];
      for (let first = heap.first; first; first = heap.first) {
        drained.push(first.rank);
        heap.remove(first);
      }
      expect(drained).toEqual(kept.map(({ rank }) => rank).sort((a, b) => a - b));
    }),
  );
});
