// IP addresses as text and as WASI has them, and the lookup of names.

import { instanceNetwork } from "wasi:sockets/instance-network@0.2.0";
import { resolveAddresses } from "wasi:sockets/ip-name-lookup@0.2.0";
import type { SocketAddress } from "wasi:sockets/tcp-create-socket@0.2.0";

import { payloadOf, systemError } from "../../runtime/errors.js";
import { queueTask, whenReady } from "../../runtime/loop.js";

export interface Address {
  address: string;
  family: 4 | 6;
}

let opened: object | undefined;
export const network = (): object => (opened ??= instanceNetwork());

export const isIPv4 = (text: string): boolean => /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/.test(text);
export const isIPv6 = (text: string): boolean =>
  /^[\da-f:.]+(%[\w.:-]+)?$/i.test(text) && URL.canParse(`http://[${text.split("%")[0]}]`);
export const isIP = (text: string): number => (isIPv4(text) ? 4 : isIPv6(text) ? 6 : 0);

/** The shortest spelling of an IPv6 address, which has only hexadecimal groups. */
const canonical = (address: string): string => new URL(`http://[${address}]`).hostname.slice(1, -1);

export function fromWasi(tag: "ipv4" | "ipv6", parts: number[]): Address {
  if (tag === "ipv4") return { address: parts.join("."), family: 4 };
  return { address: canonical(parts.map((part) => part.toString(16)).join(":")), family: 6 };
}

export function toWasi(text: string, port: number): SocketAddress {
  const rest = { port, flowInfo: 0, scopeId: 0 };
  if (isIPv4(text)) return { tag: "ipv4", val: { ...rest, address: text.split(".").map(Number) } };
  const [before = [], after = []] = canonical(text.split("%")[0]!)
    .split("::")
    .map((half) => half.match(/\w+/g) ?? []);
  const groups = [...before, ...Array(8 - before.length - after.length).fill("0"), ...after];
  return { tag: "ipv6", val: { ...rest, address: groups.map((group) => parseInt(group, 16)) } };
}

export function howToAllow(host: string, port: number | string): string {
  return `; put this under [allow] in the job file: tcp = ["${isIPv6(host) ? `[${host}]` : host}:${port}"]`;
}

/** Calls back later, with at least one address. `port` is only for the message of a refusal. */
export function resolve(
  name: string,
  port: number | "PORT",
  done: (error: Error | null, addresses: Address[]) => void,
): void {
  if (isIP(name)) return queueTask(() => done(null, [{ address: name, family: isIP(name) as 4 | 6 }]));
  const explain = (cause: string): Error => {
    const code =
      cause === "access-denied" ? "EACCES" : cause === "temporary-resolver-failure" ? "EAI_AGAIN" : "ENOTFOUND";
    const message = `getaddrinfo ${code} ${name}${code === "EACCES" ? howToAllow(name, port) : ""}`;
    return systemError(code, message, { syscall: "getaddrinfo", hostname: name });
  };
  try {
    const answers = resolveAddresses(network(), name);
    const collect = (): void => {
      const found: Address[] = [];
      let cause = "name-unresolvable";
      try {
        for (let next; (next = answers.resolveNextAddress());) found.push(fromWasi(next.tag, next.val));
      } catch (thrown) {
        cause = payloadOf(thrown);
      }
      answers[Symbol.dispose]();
      done(found.length > 0 ? null : explain(cause), found);
    };
    whenReady(() => answers.subscribe(), collect);
  } catch (thrown) {
    const error = explain(payloadOf(thrown));
    queueTask(() => done(error, []));
  }
}
