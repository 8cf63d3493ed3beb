// From an inquiry to a call on a port.
import type { Inquiry } from "../engine/effects.ts";
import { type Platform, PortError } from "./ports.ts";
import type { Catalog, Plugins } from "./shared-ports.ts";

export async function inquire(
  inquiry: Inquiry,
  { catalog, plugins, platform }: { catalog?: Catalog; plugins?: Plugins; platform?: Platform },
): Promise<unknown> {
  switch (inquiry.type) {
    case "events":
      return platform?.eventsOf?.(inquiry.pod, inquiry.reason);
    case "read":
      return catalog?.read(inquiry.ref);
    case "remember":
      if (!catalog) throw new PortError("denied", "there are no caches here");
      return catalog.remember(inquiry.entry);
    case "plugin":
      if (!plugins) throw new PortError("denied", `no plugin named "${inquiry.call.plugin}" is registered`);
      return plugins.call(inquiry.call);
  }
}
