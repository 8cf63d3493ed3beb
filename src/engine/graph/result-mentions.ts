import type { Template } from "../../manifest/schema/template.ts";

const MENTION = /(?:steps|tasks)\??(?:\.([\w-]+)|\.?\[\\?['"]([\w-]+)\\?['"]\])\??\.outputs\??\.result/g;

const mentionsByTemplate = new WeakMap<Template, ReadonlySet<string>>();

/** As in Argo, a step's standard output is captured only if the template that calls it mentions its result. */
export function isResultMentioned(template: Template, stepName: string): boolean {
  let mentions = mentionsByTemplate.get(template);
  if (!mentions) {
    const matches = JSON.stringify(template).matchAll(MENTION);
    mentions = new Set(Array.from(matches, ([, dotted, bracketed]) => dotted ?? bracketed ?? ""));
    mentionsByTemplate.set(template, mentions);
  }
  return mentions.has(stepName);
}
