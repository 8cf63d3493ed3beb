// An HTTP template: one request, and whether its answer counts as success.
import { isUtf8 } from "node:buffer";
import { toText, type Value } from "../../../expression/value.ts";
import { conceal, hasShortValue, holdsSecret, type SecretValue, WITHHELD } from "../../../locations/conceal.ts";
import { MAX_RESULT_BYTES } from "../../../model/children/capture.ts";
import { type ExecutorTaskOf, HTTP_REPORT_PATH, type HttpReport } from "../../../model/children/executor-task.ts";
import { retryAfterMessage } from "../../../model/run/messages.ts";
import { retryAfterMs } from "../../../util/backoff.ts";
import { codeOf, messageOf } from "../../../util/errors.ts";
import { once } from "../../../util/memoize.ts";
import type { ExecutorContext, TaskResult } from "../context.ts";
import { evaluateWith } from "../evaluate.ts";
import { exchange, type Header, type HttpRequest, type HttpResponse, MAX_BODY_BYTES } from "./exchange.ts";

type Http = ExecutorTaskOf<"http">["http"];

const DEFAULT_TIMEOUT_SECONDS = 30;
const MAX_RETRY_AFTER_MS = 300_000;
const MAX_TIMER_MS = 2 ** 31 - 1;
/** In the words that `retryPolicy: OnTransientError` looks for. */
const NETWORK_ERRORS: ReadonlyMap<unknown, string> = new Map([
  ["ECONNREFUSED", "connect: connection refused"],
  ["ECONNRESET", "connection reset by peer"],
  ["ETIMEDOUT", "connection timed out"],
]);

export async function callHttp({ http }: ExecutorTaskOf<"http">, context: ExecutorContext): Promise<TaskResult> {
  if (!URL.canParse(http.url)) throw new Error(`http.url '${http.url}' is not a URL`);
  const { headers, secrets } = await headersOf(http, context);
  const request: HttpRequest = {
    url: new URL(http.url),
    method: http.method || "GET",
    headers,
    body: bodyOf(http),
    insecureSkipVerify: http.insecureSkipVerify ?? false,
  };
  const seconds = http.timeoutSeconds && http.timeoutSeconds > 0 ? http.timeoutSeconds : DEFAULT_TIMEOUT_SECONDS;
  const timeout = AbortSignal.timeout(Math.min(seconds * 1000, MAX_TIMER_MS));
  // Its query and user name may be credentials.
  const label = `${request.method} ${request.url.protocol}//${request.url.host}${request.url.pathname}`;

  // The server may echo a Secret, so whatever comes from it goes through this.
  const quote = (words: string): string => (hasShortValue(secrets) ? `(${WITHHELD})` : conceal(words, secrets));

  const signal = AbortSignal.any([context.signal, timeout]);
  const response = await exchange(request, { ...context, signal }).catch((cause: unknown) => {
    const known = NETWORK_ERRORS.get(codeOf(cause));
    const why = timeout.aborted ? `i/o timeout after ${seconds}s` : (known ?? conceal(messageOf(cause), secrets));
    throw new Error(`${label}: ${context.signal.aborted ? "stopped" : why}`, { cause });
  });
  context.log(`${label}: ${response.statusCode}`);
  const failure = judge(http, request, response, quote);
  // Latin-1 keeps every byte as it is, so that the engine sees a body that is not text for what it is.
  const encoding = isUtf8(response.body) ? "utf8" : "latin1";
  const body = response.body.toString(encoding);
  // The body of a success is data for the next step. That of a refusal is the server's message.
  const withheld = failure === undefined ? withholding(body, secrets, quote) : undefined;
  const result = withheld
    ? `outputs.result is withheld: ${withheld.why}\n${withheld.shown}`
    : failure === undefined
      ? body
      : quote(body);
  const waitMs = failure === undefined ? 0 : retryAfterMs(response.headers["retry-after"]?.[0], Date.now());
  const report: HttpReport = {
    whyWithheld: withheld?.why,
    retryAfterMs: waitMs > 0 ? Math.min(Math.ceil(waitMs / 1000) * 1000, MAX_RETRY_AFTER_MS) : undefined,
  };
  return {
    result: encoding === "utf8" ? result : Buffer.from(result, encoding),
    files: { [HTTP_REPORT_PATH]: JSON.stringify(report) },
    failure: failure !== undefined && waitMs > 0 ? retryAfterMessage(Math.min(waitMs, MAX_TIMER_MS), failure) : failure,
  };
}

/** A body with a Secret in it must not be stored, and with the Secret concealed it would be a wrong value. */
function withholding(
  body: string,
  secrets: readonly SecretValue[],
  quote: (words: string) => string,
): { why: string; shown: string } | undefined {
  if (secrets.length === 0) return undefined;
  // It would be no result in any case, and searching it for the log's sake would take too long.
  if (body.length > MAX_RESULT_BYTES) return { why: `it is over the limit of ${MAX_RESULT_BYTES} bytes`, shown: "" };
  return holdsSecret(body, secrets)
    ? { why: "it holds the value of a header's Secret", shown: quote(body) }
    : undefined;
}

function wholeBody({ body }: HttpResponse): string {
  if (body.length > MAX_BODY_BYTES) throw new Error(`the response is over the limit of ${MAX_BODY_BYTES} bytes`);
  return body.toString();
}

async function headersOf(
  { headers = [] }: Http,
  context: ExecutorContext,
): Promise<{ headers: Header[]; secrets: SecretValue[] }> {
  const resolved: Header[] = [];
  const secrets: SecretValue[] = [];
  for (const { name, value = "", valueFrom: { secretKeyRef: ref } = {} } of headers) {
    if (!ref) {
      resolved.push({ name, value, isSecret: false });
      continue;
    }
    let secret: string | Uint8Array | undefined;
    try {
      secret = await context.secret(ref.name ?? "", ref.key);
    } catch (error) {
      if (!ref.optional) throw error;
    }
    if (secret !== undefined) {
      resolved.push({ name, value: Buffer.from(secret).toString().trim(), isSecret: true });
      secrets.push({ name: ref.name ?? "", key: ref.key, value: secret });
    } else if (!ref.optional) throw new Error(`header ${name}: there is no Secret ${ref.name} with the key ${ref.key}`);
  }
  return { headers: resolved, secrets };
}

function bodyOf({ body, bodyFrom }: Http): Buffer | undefined {
  if (body) return Buffer.from(body);
  if (!bodyFrom?.bytes) return undefined;
  if (!/^[A-Za-z\d+/\s]*={0,2}\s*$/.test(bodyFrom.bytes)) throw new Error("http.bodyFrom.bytes is not base64");
  return Buffer.from(bodyFrom.bytes, "base64");
}

function judge(
  { url, successCondition }: Http,
  request: HttpRequest,
  response: HttpResponse,
  quote: (words: string) => string,
): string | undefined {
  const { statusCode } = response;
  if (!successCondition) {
    return statusCode >= 200 && statusCode < 300 ? undefined : `received non-2xx response code: ${statusCode}`;
  }
  // An error in the expression can quote a value, so it is shown no Secret.
  const sent = request.headers.filter(({ isSecret }) => !isSecret).map(({ name, value }) => [name, [value]] as const);
  try {
    const verdict = evaluateWith(successCondition, {
      "request.method": request.method,
      "request.url": url,
      "request.body": request.body?.toString() ?? "",
      "request.headers": headerMap(sent),
      "response.statusCode": BigInt(statusCode),
      "response.body": once(() => wholeBody(response)),
      "response.headers": headerMap(Object.entries(response.headers)),
    });
    if (verdict === true) return undefined;
    const outcome = verdict === false ? "evaluated false" : `must give true or false, not ${quote(toText(verdict))}`;
    return `successCondition '${successCondition}' ${outcome}`;
  } catch (error) {
    return `successCondition: ${quote(messageOf(error))}`;
  }
}

/** From names as Go spells them, such as `Content-Type`, to lists of values. */
function headerMap(headers: readonly (readonly [string, readonly string[] | undefined])[]): Value {
  const map = new Map<string, string[]>();
  for (const [written, values = []] of headers) {
    const name = written.toLowerCase().replaceAll(/(?<=^|-)[a-z]/g, (letter) => letter.toUpperCase());
    map.set(name, [...(map.get(name) ?? []), ...values]);
  }
  return map;
}
