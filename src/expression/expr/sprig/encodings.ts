import { sha1 } from "@noble/hashes/legacy";
import { sha256, sha512 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import { attempt, ExpressionError, LimitError } from "../../errors.ts";
import { bytes, fromBase64, fromJson, jsonWriter, toBase64, utf8Of } from "../functions/conversions.ts";
import { type Callable, define, type Library, text } from "../signature.ts";

const STEPS_PER_ERROR = 200;

function digest(hash: (input: Uint8Array) => Uint8Array): Callable {
  return define([bytes], (plain) => bytesToHex(hash(utf8Of(plain))));
}

export const SPRIG_ENCODINGS: Library = {
  b64enc: toBase64,
  b64dec: fromBase64,
  sha1sum: digest(sha1),
  sha256sum: digest(sha256),
  sha512sum: digest(sha512),
  toJson: jsonWriter({}),
  toPrettyJson: jsonWriter({ indent: "  " }),
  toRawJson: jsonWriter({ keepsHtml: true }),
  mustFromJson: fromJson,
  fromJson: define([text], (json, context) => {
    const value = attempt(() => fromJson.call([json], context));
    if (value instanceof LimitError) throw value;
    if (value instanceof ExpressionError) context.budget.spend(STEPS_PER_ERROR);
    return value instanceof ExpressionError ? null : value;
  }),
};
