import { describe, expect, test } from "vitest";
import { checkDocument } from "../../src/model/manifest/check.ts";
import { formatDiagnostic } from "../../src/model/manifest/diagnostic.ts";
import { readDocuments } from "../../src/model/manifest/documents.ts";
import { MAX_FILE_BYTES } from "../../src/model/manifest/limits.ts";
import { parseEmbeddedYaml } from "../../src/model/manifest/yaml/read.ts";
import { parseTrees } from "../../src/model/manifest/yaml/syntax.ts";
import { toYaml } from "../../src/model/manifest/yaml/write.ts";

const read = (input) => readDocuments(Buffer.from(input), "f.yaml");
const valuesOf = (input) => read(input).documents.map(({ value }) => value);
const brief = ({ severity, position, message }) => `${position.line}:${position.column} ${severity} ${message}`;
const remarksOn = (input) => read(input).diagnostics.map(brief);

describe("values are those that kubectl reads", () => {
  test.each([
    ["0755", 493],
    ["0o17", 15],
    ["08", 8],
    ["-0x1F", -31],
    ["0b101", 5],
    ["1_000", 1000],
    ["1e3", 1000],
    [".5", 0.5],
    ["yes", true],
    ["Off", false],
    ["n", false],
    ["~", null],
    ["", null],
    ["!!str 1", "1"],
    ['!!int "2"', 2],
    ["!!binary aGk=", "hi"],
    ['"no"', "no"],
    ['"under\nindented"', "under indented"],
    ...[".", "e5", "12:30", "2001-01-01", "yEs", "1e999", "1.2.3", "_1"].map((text) => [text, text]),
  ])("%j", (source, value) => {
    expect(valuesOf(`a:\n  b: ${source}`)).toEqual([{ a: { b: value } }]);
  });

  test("a merge key overrides what is above it, and the first of several maps wins", () => {
    const text = "- &x {a: 1, b: 1}\n- &z {a: 2}\n- {<<: *x, a: 3}\n- {a: 3, <<: *x}\n- {<<: [*z, *x]}";
    expect(valuesOf(text)[0].slice(2)).toEqual([3, 1, 2].map((a) => ({ a, b: 1 })));
    expect(remarksOn(text)).toEqual(['4:10 warning "<<" replaces the "a" above it; put "<<" first']);
  });

  test("__proto__ is just a key", () => {
    expect(Object.entries(valuesOf("__proto__: {a: 1}")[0])).toEqual([["__proto__", { a: 1 }]]);
  });
});

describe("files", () => {
  const text = "# é\na: |\n  one\n  twö\n";
  test.each([
    ["CRLF", text.replaceAll("\n", "\r\n")],
    ["CR", text.replaceAll("\n", "\r")],
    ["a byte order mark", `\uFEFF${text}`],
    ["UTF-16LE", Buffer.from(`\uFEFF${text}`, "utf16le")],
    ["UTF-16LE with no mark", Buffer.from(text, "utf16le")],
    ["UTF-16BE", Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
    ["empty documents", `---\n# nothing\n---\n${text}---\n`],
    ["JSON indented with tabs", JSON.stringify({ a: "one\ntwö\n" }, null, "\t")],
  ])("%s", (_name, input) => {
    expect(valuesOf(input)).toEqual([{ a: "one\ntwö\n" }]);
    expect(remarksOn(input)).toEqual([]);
  });

  test.each([
    ["a stream", "a: '}'\n---\nb: 2"],
    ["joined files with byte order marks", "\uFEFFa: '}'\n\uFEFF---\n\uFEFFb: 2"],
    ["JSON objects in a row", '{"a": "}"}\n{"b": 2}\n'],
    ["a List", "kind: List\nitems: [{a: '}'}, {b: 2}]"],
  ])("%s holds several documents", (_name, input) => {
    expect(valuesOf(input)).toEqual([{ a: "}" }, { b: 2 }]);
  });

  test("a broken document does not hide the others", () => {
    expect(valuesOf("a: *gone\n---\nb: 2")).toEqual([{ b: 2 }]);
  });
});

describe("faults name their cause", () => {
  const bomb = Array.from({ length: 9 }, (_, i) => `k${i + 1}: &k${i + 1} [${`*k${i}, `.repeat(9)}]`).join("\n");
  test.each([
    ["a:\n\tb: 1", /^2:1 error .*tabs/],
    ["a: {{item}}", /^1:4 error .*put the whole value in quotes/],
    ["a: [echo, {{item}}-x]", /^1:11 error .*put the whole value in quotes/],
    ["a: echo b: c", /^1:4 error .*quote any value that contains ": "/],
    ['a: "open\nb: 1', /error .*missing closing "quote/],
    ["```yaml\na: 1\n```", /^1:1 error .*code fence/],
    ['// exported\n{"a": 1}', /^1:1 error a comment starts with "#"/],
    ["a:\u00A01\nb: 2", /^1:3 error .*no-break space/],
    ['{\n\t"a": [1}\n}', /^2:\d+ error invalid YAML: flow sequence/],
    ["a: *.txt", /^1:4 error no anchor &.txt/],
    ["a: &x [*x]", /^1:8 error .*inside its own anchor/],
    ["a: .inf", /^1:4 error .inf has no JSON form/],
    ["a: \u001B[0m", /^1:4 error .*U\+001B/],
    [Buffer.from("a: 1\nb: caf\xE9", "latin1"), /^2:7 error .*not valid UTF-8/],
    ["[".repeat(100_000), /error .*nested more than 100 levels/],
    [`k0: &k0 ${"x".repeat(3200)}\n${bomb}`, /error aliases expand to more than/],
    ["a: 1\na: 2", /^2:1 warning duplicate key "a"/],
    ["n: 1", /^1:1 warning YAML reads the key n as "false"/],
    ["version: 1.10", /^1:10 warning YAML reads 1.10 as 1.1; quote it/],
    ["a: [{name: 1.10, value: no}, {default: 3}, {value: '010'}]", /^1:25 warning YAML reads no as false/],
    [`a: |\n${" x\n".repeat(1_000_000)}`, /^2:1 error .*longer than the limit of 1000000 tokens/],
    [`a: "${"x".repeat(8_000_000)}"`, /^1:4 error .*longer than the limit of 1000000 tokens/],
    ["{}\n".repeat(10_002), /^10001:1 error .*more documents than the limit of 10000/],
    ["depends: !first", /^1:\d+ warning YAML reads !first as a type/],
  ])("%#", (input, expected) => {
    expect(remarksOn(input)).toEqual([expect.stringMatching(expected)]);
  });

  test("an integer that a float would round keeps its digits", () => {
    expect(valuesOf("a: [12345678901234567891, 9007199254740991]")).toEqual([
      { a: ["12345678901234567891", 2 ** 53 - 1] },
    ]);
  });

  test("the last of two keys wins", () => {
    expect(valuesOf("a: 1\na: 2")).toEqual([{ a: 2 }]);
  });

  test.each(["]", "[,]"])("a document full of %s keeps only its first few errors", (slip) => {
    const [{ errors }] = parseTrees(slip === "]" ? slip.repeat(500) : `[${slip.repeat(500)}]`, Infinity);
    expect(errors).toHaveLength(10);
  });

  test("YAML inside a string has a lower limit than a file", () => {
    expect(parseEmbeddedYaml("#\n".repeat(100_001))).toEqual({ error: expect.stringContaining("limit of 200000") });
  });

  test("a file over the limit is not parsed", () => {
    const [diagnostic] = readDocuments(new Uint8Array(MAX_FILE_BYTES + 1), "f.yaml").diagnostics;
    expect(formatDiagnostic(diagnostic)).toBe("f.yaml: error: the file is larger than the limit of 16 MiB");
  });
});

describe("no diagnostic quotes a Secret's data", () => {
  const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  value: ";
  const shownFor = (input) => {
    const { documents, diagnostics } = read(input);
    const located = documents.flatMap((document) => checkDocument(document.value).map(document.locate));
    return [...diagnostics, ...located].map(formatDiagnostic).join("\n");
  };

  test.each([
    "!7654321",
    "*7654321",
    "&7654321 [*7654321]",
    "|7654321",
    "!a!7654321",
    "7654321.0",
    "{7654321,7654321}",
    '"\\u7654321\\x7z654321"',
    '"a" 7654321',
    "7654321",
  ])("%s", (value) => {
    expect(shownFor(head + value)).toMatch(/^f.yaml:5:\d+: /);
    expect(shownFor(head + value)).not.toMatch(/654321|x7z/);
  });

  test.each([
    ["under a misspelt kind", '{"kind": "secret", "stringData": {"a": "7654321"}}'],
    [
      "on the line of another object",
      '{"kind": "List", "items": [{"kind": "Secret", "data": {"a": "7654321"}}, {"kind": "Job"}]}',
    ],
    ["in a SecretList", '{"kind": "SecretList", "items": [{"data": {"a": "7654321"}}]}'],
  ])("%s", (_name, input) => {
    expect(shownFor(input)).toContain("error");
    expect(shownFor(input)).not.toContain("654321");
  });
});

describe("problems are placed in the file", () => {
  const head = "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {name: x}\nspec:\n  entrypoint: a\n";
  const lint = (input) =>
    read(input).documents.flatMap((document) => checkDocument(document.value).map(document.locate));

  test("with the line, a caret and a suggestion", () => {
    const [diagnostic] = lint(`${head}  templates:\n  - name: a\n    container: {imag: x}\n`);
    expect(formatDiagnostic(diagnostic).split("\n")).toEqual([
      'f.yaml:8:17: error: spec.templates[0].container.imag: unknown field "imag"; did you mean "image"?',
      "  8 |     container: {imag: x}",
      "    |                 ^",
    ]);
  });

  test("at the tag within a script, in a later document", () => {
    const script = "    script:\n      image: x\n      source: |\n        one\n        two {{inputs.parameters.q}}\n";
    expect(lint(`---\n---\n${head}  templates:\n  - name: a\n${script}`).map(brief)).toEqual([
      expect.stringMatching(/^14:15 error .*failed to resolve/),
    ]);
  });

  test("through a List, an alias and a merge key", () => {
    const text = "base: &base\n  data: {k: 1}\nkind: List\nitems:\n- <<: *base\n  apiVersion: v1\n  kind: ConfigMap\n";
    expect(lint(`${text}  metadata: {name: x}`).map(brief)).toEqual([
      "2:10 error data.k: must be a string, but is the number 1; put it in quotes",
    ]);
  });

  test("a long line is cut round the caret", () => {
    const [diagnostic] = lint(JSON.stringify({ note: "x".repeat(5000), kind: "Workflw", more: "y".repeat(5000) }));
    const [, line, caret] = formatDiagnostic(diagnostic).split("\n");
    expect(line.length).toBeLessThan(200);
    expect(line.slice(caret.indexOf("^"))).toMatch(/^Workflw/);
  });
});

describe("toYaml", () => {
  test("is block YAML that quotes only what it must", () => {
    expect(toYaml({ a: ["x", "yes", "0755", "12:30"], b: "one\ntwo\n", c: undefined })).toBe(
      'a:\n  - x\n  - "yes"\n  - "0755"\n  - "12:30"\nb: |\n  one\n  two\n',
    );
  });
});
