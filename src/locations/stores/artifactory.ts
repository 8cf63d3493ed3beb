// JFrog Artifactory: files by GET, PUT and DELETE, and folders by WebDAV, which it serves at the same addresses.
import { text } from "node:stream/consumers";
import { XMLParser } from "fast-xml-parser";
import * as z from "zod";
import { keyOf, withKey } from "../../model/children/address.ts";
import type { ArtifactLocation } from "../../model/manifest/schema/artifacts.ts";
import { forEachAtOnce } from "../../util/at-once.ts";
import { agentFor } from "../agents.ts";
import type { TransferContext } from "../context.ts";
import { isTransient, StoreError } from "../errors.ts";
import { describeUrl, exchange, type Exchange, parseUrl } from "../http-request.ts";
import { secretText } from "../secrets.ts";
import { damaged, md5Checksum, measured, verified } from "./checksum.ts";
import { basic, withExactSize } from "./http.ts";
import { keyAt, namesBeneath, OBJECTS_AT_ONCE, prefixOf, type Store } from "./store.ts";

type ArtifactoryLocation = NonNullable<ArtifactLocation["artifactory"]>;

interface Entry {
  readonly key: string;
  readonly isFolder: boolean;
}

const CHECKSUM_HEADER = "x-checksum-md5";

const parser = new XMLParser({
  removeNSPrefix: true,
  parseTagValue: false,
  isArray: (tag) => tag === "response" || tag === "propstat",
});
const folderSchema = z.object({ prop: z.object({ resourcetype: z.object({ collection: z.string() }) }) });
const listingSchema = z.object({
  multistatus: z.object({ response: z.array(z.object({ href: z.string(), propstat: z.array(z.unknown()) })) }),
});

export async function openArtifactory(artifactory: ArtifactoryLocation, context: TransferContext): Promise<Store> {
  const location = { artifactory };
  const url = parseUrl(artifactory.url, "artifactory.url");
  const description = describeUrl(url);
  const username = await secretText(artifactory.usernameSecret, context);
  const password = await secretText(artifactory.passwordSecret, context);
  const login = (username ?? password) === undefined ? undefined : { authorization: basic(username, password) };
  const agent = await agentFor(url, context, { keepAlive: true });
  const keyFor = (name: string): string => keyAt(keyOf(location), name);

  function ask(method: string, key: string, headers = {}, body?: Exchange["body"]): ReturnType<typeof exchange> {
    const target = new URL(withKey(location, key).artifactory.url);
    // In the location's own URL it starts a list of properties.
    if (key !== keyFor("")) target.pathname = target.pathname.replaceAll(";", "%3B");
    return exchange({ method, url: target, identity: { headers: { ...login, ...headers }, agent }, body, context });
  }

  /** What is at the key, and at a depth of 1 what that holds. */
  async function entriesAt(key: string, depth: 0 | 1): Promise<Entry[]> {
    const response = await ask("PROPFIND", key, { depth: String(depth) });
    if (!response) return [];
    const listing = listingSchema.safeParse(parser.parse(await text(response))).data;
    if (!listing) throw new StoreError(`PROPFIND ${description} answered with something other than a list of files`);
    return listing.multistatus.response.map(({ href, propstat }) => ({
      key: keyOf({ artifactory: { url: href } }) ?? "",
      isFolder: propstat.some((each) => folderSchema.safeParse(each).success),
    }));
  }

  async function isFolder(key: string): Promise<boolean> {
    return (await entriesAt(key, 0))[0]?.isFolder ?? false;
  }

  return {
    description,
    async read(name) {
      const key = keyFor(name);
      if (key === prefixOf(key)) return undefined;
      const response = await ask("GET", key).catch(async (error: unknown) => {
        if (name !== "" || isTransient(error) || !(await isFolder(key).catch(() => false))) throw error;
      });
      if (!response) return undefined;
      const hex = response.headers[CHECKSUM_HEADER];
      // For a folder it sends a page that lists it.
      if (!hex && response.headers["content-type"]?.startsWith("text/html") && (await isFolder(key))) {
        return void response.destroy();
      }
      const md5 = typeof hex === "string" ? Buffer.from(hex, "hex").toString("base64") : undefined;
      return verified(response, md5Checksum(), md5, damaged(description, name));
    },

    write: (name, content) =>
      withExactSize(content, context, async (exact) => {
        const body = await measured(exact, md5Checksum);
        const headers = { [CHECKSUM_HEADER]: Buffer.from(body.checksum, "base64").toString("hex") };
        const response = await ask("PUT", keyFor(name), headers, body);
        if (!response) throw new Error(`PUT ${description} answered 404 Not Found`);
        response.resume();
      }),

    async list() {
      const prefix = prefixOf(keyFor(""));
      const keys: string[] = [];
      for (let folders = [prefix]; folders.length > 0;) {
        const deeper: string[] = [];
        await forEachAtOnce(folders, OBJECTS_AT_ONCE, async (folder) => {
          for (const entry of await entriesAt(folder, 1)) {
            if (!entry.key.startsWith(folder) || entry.key === folder) continue;
            if (entry.isFolder) deeper.push(prefixOf(entry.key));
            else keys.push(entry.key);
          }
        });
        folders = deeper;
      }
      return namesBeneath(prefix, keys);
    },

    async remove(name) {
      // Deleting a folder would take all that it holds. Artifactory prunes one that is empty.
      if (name === "" && (await isFolder(keyFor(name)))) return;
      (await ask("DELETE", keyFor(name)))?.resume();
    },

    close: () => agent.destroy(),
  };
}
