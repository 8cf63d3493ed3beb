import { expect, test } from "vitest";
import { parseReference, versionOf } from "../../../src/backends/kubernetes/images/reference.ts";

const digest = `sha256:${"a".repeat(64)}`;

test.each([
  ["alpine", "docker.io", "library/alpine", "latest"],
  ["python:3.12-slim", "docker.io", "library/python", "3.12-slim"],
  ["index.docker.io/alpine", "docker.io", "library/alpine", "latest"],
  ["team/tool:v2", "docker.io", "team/tool", "v2"],
  ["localhost:5000", "docker.io", "library/localhost", "5000"],
  ["localhost/tool", "localhost", "tool", "latest"],
  ["registry:5000/a/b__c/d--e", "registry:5000", "a/b__c/d--e", "latest"],
  ["[::1]:5000/tool:1", "[::1]:5000", "tool", "1"],
  [`Registry.Example/tool:1@${digest}`, "registry.example", "tool", digest],
])("reads %s", (image, registry, repository, version) => {
  const reference = parseReference(image)!;
  expect([reference.registry, reference.repository, versionOf(reference)]).toEqual([registry, repository, version]);
});

test.each([
  "",
  "Alpine",
  "alpine:",
  "alpine:a b",
  "alpine\n",
  "a//b",
  "a.example/../b",
  "a.example/b?c",
  "a.example:99999/b",
  "https://a.example/b",
  "user@a.example/b",
  "alpine@sha256:abc",
  `alpine@${digest}@${digest}`,
  "a".repeat(256),
])("refuses %j", (image) => expect(parseReference(image)).toBeUndefined());
