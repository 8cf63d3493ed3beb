import { expect, test } from "vitest";
import { conceal } from "../../src/locations/conceal.ts";
import { bench, secret, serve } from "./support.ts";

const VALUE = 'p@ss w/"&<ö~?';
const LABEL = "<secret login/password>";
const concealed = (message: string, value: string | Uint8Array = VALUE) =>
  conceal(message, [{ name: "login", key: "password", value }]);
const encoded = (text: string, encoding: BufferEncoding) => Buffer.from(text).toString(encoding);

test.for([
  VALUE,
  encodeURIComponent(VALUE),
  encodeURI(VALUE),
  encodeURIComponent(encodeURIComponent(VALUE)),
  "p%40ss+w%2f%22%26%3c%c3%b6%7e%3f",
  JSON.stringify(VALUE).slice(1, -1),
  String.raw`p@ss w\/\"\u0026\u003c\u00f6~?`,
  "p@ss w/&quot;&amp;&lt;ö~?",
  "p@ss w/&#34;&#x26;&lt;&#246;~?",
  ...["", "m:", "me:", "you:"].map((user) => encoded(user + VALUE, "base64")),
  encoded(VALUE, "base64url"),
  encoded(VALUE, "hex"),
  encodeURIComponent(encoded(`me:${VALUE}`, "base64")),
])("a value is concealed in the spelling %s", (spelling) => {
  expect(concealed(`not ${spelling} at all`)).toBe(`not ${LABEL} at all`);
});

test("so are a key of raw bytes, the credential in a header's value, and a value that is part of its label", () => {
  const key = Buffer.alloc(32, 0xfe);
  expect(concealed(`key ${key.toString("base64")}`, key)).toBe(`key ${LABEL}`);
  expect(concealed("token t0ken expired", "Bearer t0ken\n")).toBe(`token ${LABEL} expired`);
  expect(concealed("hunter2 is wrong", `Basic ${btoa("me:hunter2")}`)).toBe(`${LABEL} is wrong`);
  expect(concealed("password, %70assword", "password")).toBe(`${LABEL}, ${LABEL}`);
});

test("a message with no value in it stays as it is", () => {
  const message = String.raw`GET /a%20b+c &amp; "d\n" answered 100%`;
  expect(concealed(message)).toBe(message);
});

test("a message is the same whichever short value the Secret has", async () => {
  const endpoint = await serve(({ headers }, response) => {
    const key = /Credential=([^/]*)/.exec(headers.authorization ?? "")?.[1];
    response.writeHead(403).end(`<Error><Code>InvalidAccessKeyId</Code><Message>a bad key: ${key}</Message></Error>`);
  });
  const s3 = { endpoint, bucket: "bucket", key: "k", accessKeySecret: secret("id"), secretKeySecret: secret("key") };
  const messages = await Promise.all(
    ["a", "3", "q~Z"].map((id) => bench({ id, key: "hunter2" }).fetch({ s3 }, "in").catch(String)),
  );
  expect(messages[0]).toMatch(/^Error: s3:\/\/bucket\/k: InvalidAccessKeyId, status 403 /);
  expect(new Set(messages).size).toBe(1);
});
