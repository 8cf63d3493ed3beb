// The routes that tell of the server, and of the caller.
import packageJson from "../../../package.json" with { type: "json" };
import * as z from "zod";
import { linkSchema } from "../../model/run/evaluated.ts";
import type { Site } from "../../service/team/session.ts";
import { type Route, route } from "./route.ts";

const text = z.string().optional();
const VERSION = `v${packageJson.version}`;

const versionSchema = z.object({
  version: z.string(),
  gitTag: z.string(),
  gitCommit: z.string(),
  gitTreeState: z.string(),
  buildDate: z.string(),
  goVersion: z.string(),
  compiler: z.string(),
  platform: z.string(),
});
const infoSchema = z.object({ managedNamespace: text, links: z.array(linkSchema).optional() });
const userSchema = z.object({
  issuer: text,
  subject: text,
  groups: z.array(z.string()).readonly().optional(),
  name: text,
  email: text,
  emailVerified: z.boolean().optional(),
  serviceAccountName: text,
  serviceAccountNamespace: text,
});

export function infoRoutes({ host, links }: Site): Route[] {
  return [
    route(
      { id: "GetVersion", method: "GET", path: "/api/v1/version", summary: "Wakeless's version", reply: versionSchema },
      // Hera's model needs every field.
      async (): Promise<z.infer<typeof versionSchema>> => ({
        version: VERSION,
        gitTag: VERSION,
        gitCommit: "",
        gitTreeState: "",
        buildDate: "",
        goVersion: "",
        compiler: `wakeless on node ${process.version}`,
        platform: `${process.platform}/${process.arch}`,
      }),
    ),
    route(
      {
        id: "GetInfo",
        method: "GET",
        path: "/api/v1/info",
        summary: "The namespace that is served, and the operator's links",
        reply: infoSchema,
      },
      async (): Promise<z.infer<typeof infoSchema>> => ({ managedNamespace: host.namespace, links }),
    ),
    route(
      { id: "GetUserInfo", method: "GET", path: "/api/v1/userinfo", summary: "Who the caller is", reply: userSchema },
      async ({ session: { claims, principal } }): Promise<z.infer<typeof userSchema>> => {
        const [, serviceAccountNamespace, serviceAccountName] =
          /^system:serviceaccount:([^:]+):(.+)$/.exec(principal.name) ?? [];
        const { iss: issuer, sub: subject, groups, name, email, email_verified: emailVerified } = claims;
        return { issuer, subject, groups, name, email, emailVerified, serviceAccountName, serviceAccountNamespace };
      },
    ),
  ];
}
