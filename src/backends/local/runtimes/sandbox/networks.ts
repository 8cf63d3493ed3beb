// Each pod has a network namespace, joined to a bridge that its run has in a further one. slirp4netns carries what
// leaves the bridge over ordinary sockets, so this machine gets no interface, route or rule, and nothing can come in.
//
// An idle process holds each namespace, and the kernel removes all that is in it when the last process has gone.
import { lookup } from "node:dns/promises";
import { readFileSync } from "node:fs";
import { BlockList } from "node:net";
import { hostname, networkInterfaces } from "node:os";
import type { Tunnel } from "../../../../locations/context.ts";
import { orUndefined } from "../../../../util/errors.ts";
import { memoizeWeakly, onceFulfilled } from "../../../../util/memoize.ts";
import { checksThrough, LOOPBACK } from "../machine-network.ts";
import type { Launch, NetworkRequest, PodNetwork } from "../runtime.ts";
import type { Tracker } from "../tracker.ts";
import { startDialer } from "./dialer.ts";
import { type Helper, type HelperOptions, inNetworkOf, isRunning, NEW_USER, startHelper } from "./namespaces.ts";

/** Reserved for benchmarks, so it hides neither the internet nor a private network. */
const SUBNET = { prefix: "198.19", bits: 20 };
const GATEWAY = `${SUBNET.prefix}.0.2`;
const RESOLVER = `${SUBNET.prefix}.0.3`;
const [FIRST_POD, LAST_POD] = [16, 2 ** (32 - SUBNET.bits) - 2];
/** slirp4netns has no choice of these. */
const IPV6 = { prefix: "fd00:", gateway: "fd00::2", resolver: "fd00::3" };
const MTU = 65_520;

const UNFORESEEN_MIX =
  "a podSpecPatch that was not known when the run began sets hostNetwork, which in the sandbox would cut a daemon " +
  "off from its clients: write hostNetwork in the patch itself, or set it for the whole workflow";

const HOLD = "echo ready; read -r _";

/** Arguments of `unshare` that use every tool and right that the networks need. */
export const NETWORK_PROBE = [
  ...NEW_USER,
  "--net",
  "/bin/sh",
  "-ec",
  `command -v slirp4netns >/dev/null || { echo slirp4netns is not installed >&2; exit 1; }
${ip("link add pods type bridge", "link add one type veth peer name other", "tuntap add outside mode tap")}`,
];

/**
 * Passes on to the loopback address what arrives for a port on which the pod's own address has no listener. A daemon
 * that listens on 127.0.0.1 is then reached at its IP, as it is on this machine's network. Any other needs no rule.
 */
const FORWARD_TO_LOOPBACK = `{
iptables -w -t nat -A PREROUTING -m socket -j ACCEPT &&
echo 1 >/proc/sys/net/ipv4/conf/eth0/route_localnet &&
iptables -w -t nat -A PREROUTING -p tcp -j DNAT --to-destination ${LOOPBACK}
} || true`;

interface Namespace {
  readonly holder: Helper;
  readonly ip: string;
  readonly isDaemon: boolean;
}

/** The pod networks of every run that uses a runtime. */
export class Networks {
  readonly #toolPath: string;
  readonly #bridgeOf = memoizeWeakly((tracker: Tracker) => new Bridge({ toolPath: this.#toolPath, tracker }));

  constructor(toolPath: string) {
    this.#toolPath = toolPath;
  }

  /** Gives nothing for a pod on this machine's network. */
  open(request: NetworkRequest): Promise<PodNetwork> | undefined {
    const { pod, isDaemon, tracker } = request;
    if (pod.hostNetwork !== true) return this.#open(request);
    // Its requests for a daemon would go to whoever has that address on this machine's network.
    if (isDaemon || this.#bridgeOf(tracker).hasDaemons) throw new Error(UNFORESEEN_MIX);
    return undefined;
  }

  async tunnelTo(tracker: Tracker, host: string): Promise<Tunnel | undefined> {
    // Whoever connects reports a name that does not resolve.
    const found = await lookup(host, { all: true }).catch(() => []);
    const subnet = new BlockList();
    subnet.addSubnet(`${SUBNET.prefix}.0.0`, SUBNET.bits);
    const isInside = found.some(({ address, family }) => subnet.check(address, family === 6 ? "ipv6" : "ipv4"));
    return isInside ? this.#bridgeOf(tracker).tunnel() : undefined;
  }

  async #open({ tracker, isDaemon, isProbed }: NetworkRequest): Promise<PodNetwork> {
    const options = { toolPath: this.#toolPath, tracker };
    const bridge = this.#bridgeOf(tracker);
    const namespace = await bridge.take(isDaemon);
    const { holder, ip: address } = namespace;
    const dialer = isProbed
      ? await startDialer(holder.pid, address, options).catch((error: unknown) => {
          bridge.giveBack(namespace, false);
          throw error;
        })
      : undefined;
    return {
      ip: address,
      holder: String(holder.pid),
      ...checksThrough(dialer?.dial ?? (() => Promise.reject(new Error("the pod has no probes")))),
      close: async () => {
        dialer?.close();
        bridge.giveBack(namespace, !isDaemon);
      },
    };
  }

  /** The files in which a pod's network differs from this machine's, by path. */
  filesOf({ tracker, networkHolder, hostname: podName }: Launch): Map<string, string> {
    const files = new Map<string, string>();
    if (networkHolder === undefined) return files;
    const address = this.#bridgeOf(tracker).addressOf(networkHolder);
    if (address === undefined) throw new Error("the pod's network has gone");
    // Programs listen on the address of their host's name.
    files.set("/etc/hosts", `${address} ${hostname()} ${podName}\n${readOrEmpty("/etc/hosts")}`);

    // slirp4netns passes queries on to the first resolver of each family, which may be on this machine's loopback.
    const settings = readOrEmpty("/etc/resolv.conf");
    const adapted = settings
      .replaceAll(/^nameserver\s+(127\.|0\.0\.0\.0).*/gm, `nameserver ${RESOLVER}`)
      .replaceAll(/^nameserver\s+(::1\b|fe80:).*/gm, `nameserver ${IPV6.resolver}`);
    if (!/^nameserver/m.test(settings)) files.set("/etc/resolv.conf", `${settings}\nnameserver ${RESOLVER}\n`);
    else if (adapted !== settings) files.set("/etc/resolv.conf", adapted);
    return files;
  }
}

/** One run's namespaces. Their processes carry the run's mark, and are ended with it. */
class Bridge {
  readonly #options: HelperOptions;
  readonly #hasIPv6 = hasIPv6();
  readonly #taken = new Set<Namespace>();
  /** Making a namespace costs half as much as a short step, so one that a pod has left as it was serves the next. */
  readonly #idle: Namespace[] = [];
  readonly #numbers = new Set<number>();
  #lastNumber = LAST_POD;
  #links = 0;
  readonly #hub = onceFulfilled(() => this.#start());

  constructor(options: HelperOptions) {
    this.#options = options;
  }

  get hasDaemons(): boolean {
    return [...this.#taken].some(({ isDaemon }) => isDaemon);
  }

  /** It has a namespace of its own, as one more pod would. */
  readonly tunnel = onceFulfilled(async (): Promise<Tunnel> => {
    const { holder, ip: address } = await this.take(false);
    const { dial } = await startDialer(holder.pid, address, this.#options);
    return { dial, enter: inNetworkOf(holder.pid) };
  });

  async take(isDaemon: boolean): Promise<Namespace> {
    const namespace = (isDaemon ? undefined : this.#takeIdle()) ?? (await this.#create(isDaemon));
    this.#taken.add(namespace);
    return namespace;
  }

  giveBack(namespace: Namespace, isReusable: boolean): void {
    if (!this.#taken.delete(namespace)) return;
    if (isReusable) this.#idle.push(namespace);
    else namespace.holder.process.kill("SIGKILL");
  }

  addressOf(holderPid: string): string | undefined {
    return [...this.#taken].find(({ holder }) => String(holder.pid) === holderPid && isRunning(holder))?.ip;
  }

  /** A step cannot configure its network, so sockets are all that it can leave. One that lingers would keep its port. */
  #takeIdle(): Namespace | undefined {
    for (let namespace = this.#idle.shift(); namespace; namespace = this.#idle.shift()) {
      const { holder } = namespace;
      if (isRunning(holder) && /^sockets: used 0\n.* tw 0 /.test(readOrEmpty(`/proc/${holder.pid}/net/sockstat`))) {
        return namespace;
      }
      holder.process.kill("SIGKILL");
    }
    return undefined;
  }

  async #create(isDaemon: boolean): Promise<Namespace> {
    const hub = await this.#hub();
    if (!isRunning(hub)) throw new Error("the run's network has been ended");
    const number = this.#freeNumber();
    const bytes = [number >> 8, number & 0xff];
    const address = [SUBNET.prefix, ...bytes].join(".");
    // An address keeps its hardware address, so what others have learnt stays true when it is used again.
    const mac = ["02:00:00:00", ...bytes.map((byte) => byte.toString(16).padStart(2, "0"))].join(":");
    const link = `pod${(this.#links += 1)}`;
    const script = [
      ip(
        "link set lo up",
        `link add eth0 address ${mac} mtu ${MTU} type veth peer name ${link} mtu ${MTU} netns ${hub.pid}`,
        `address add ${address}/${SUBNET.bits} dev eth0`,
        "link set eth0 up",
        `route add default via ${GATEWAY}`,
        ...(this.#hasIPv6
          ? [`address add ${IPV6.prefix}:1:${number}/64 dev eth0 nodad`, `route add ::/0 via ${IPV6.gateway}`]
          : []),
      ),
      `nsenter --target=${hub.pid} --net ip link set ${link} master pods up`,
      isDaemon ? FORWARD_TO_LOOPBACK : "",
      HOLD,
    ].join("\n");
    try {
      const holder = await startHelper(
        [...inNetworkOf(hub.pid), "unshare", "--net", "/bin/sh", "-ec", script],
        this.#options,
      );
      holder.process.once("exit", () => this.#numbers.delete(number));
      return { holder, ip: address, isDaemon };
    } catch (error) {
      this.#numbers.delete(number);
      throw error;
    }
  }

  /** Goes round, so that an address rests for as long as it can. */
  #freeNumber(): number {
    if (this.#numbers.size > LAST_POD - FIRST_POD) throw new Error("the run's network has no address left");
    do this.#lastNumber = this.#lastNumber === LAST_POD ? FIRST_POD : this.#lastNumber + 1;
    while (this.#numbers.has(this.#lastNumber));
    this.#numbers.add(this.#lastNumber);
    return this.#lastNumber;
  }

  async #start(): Promise<Helper> {
    // slirp4netns makes the interface `outside`, so the hub waits for a line before it goes on.
    const bridge = ip("link add pods type bridge", "link set pods up", `link set outside mtu ${MTU} master pods up`);
    const script = [HOLD, bridge, HOLD].join("\n");
    const hub = await startHelper(["unshare", ...NEW_USER, "--net", "/bin/sh", "-ec", script], this.#options);
    try {
      const flags = [`--cidr=${SUBNET.prefix}.0.0/${SUBNET.bits}`, `--mtu=${MTU}`, "--disable-host-loopback"];
      if (this.#hasIPv6) flags.push("--enable-ipv6");
      // It prints other things before it is ready, so its standard output is set aside.
      const slirp = `exec slirp4netns ${flags.join(" ")} --ready-fd=3 --exit-fd=4 ${hub.pid} outside 3>&1 4<&0 >/dev/null`;
      await startHelper(["/bin/sh", "-c", slirp], this.#options);
      hub.process.stdin?.write("\n");
      await hub.printed();
      return hub;
    } catch (error) {
      hub.process.kill("SIGKILL");
      throw error;
    }
  }
}

/** Shell text that gives these commands to one run of ip(8). */
function ip(...commands: string[]): string {
  return `ip -batch - <<END\n${commands.join("\n")}\nEND`;
}

function hasIPv6(): boolean {
  const addresses = Object.values(networkInterfaces()).flatMap((each) => each ?? []);
  return addresses.some(({ family, internal, scopeid }) => family === "IPv6" && !internal && !scopeid);
}

function readOrEmpty(path: string): string {
  return orUndefined(() => readFileSync(path, "utf8")) ?? "";
}
