// Certificates as Node describes them, and its rule for which hosts one is good for.

import { coded } from "../../runtime/errors.js";
import { bytesOf } from "../buffer.js";
import { children, type Element, oidOf, parse } from "../crypto/der.js";
import { digest } from "../crypto/hashes.js";
import { fromWasi, isIP, toWasi } from "./addresses.js";

const ATTRIBUTES: Record<string, string> = {
  "2.5.4.3": "CN",
  "2.5.4.6": "C",
  "2.5.4.7": "L",
  "2.5.4.8": "ST",
  "2.5.4.10": "O",
  "2.5.4.11": "OU",
};
const ALTERNATIVE_NAMES = "2.5.29.17";
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

export interface Certificate {
  subject?: Record<string, string>;
  subjectaltname?: string;
  [fact: string]: unknown;
}

function nameOf(name: Element): Record<string, string> {
  const attributes = children(name).flatMap(children).map(children);
  return Object.fromEntries(
    attributes.map(([kind, value]) => [ATTRIBUTES[oidOf(kind!)] ?? oidOf(kind!), value!.content.toString()]),
  );
}

function timeOf({ content }: Element): string {
  const [, year, month, day, ...time] = /^(\d+)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)Z$/.exec(content.toString())!;
  const century = year!.length > 2 ? "" : year! < "50" ? "20" : "19";
  return `${MONTHS[Number(month) - 1]} ${day!.replace(/^0/, " ")} ${time.join(":")} ${century}${year} GMT`;
}

function alternativeName({ tag, content }: Element): string[] {
  // A comma in a name would read as the start of another.
  if (tag === 0x82) return [`DNS:${content.toString().replaceAll(",", "\\u002c")}`];
  if (tag !== 0x87) return [];
  const groups = content
    .toString("hex")
    .match(/..../g)!
    .map((group) => parseInt(group, 16));
  return [`IP Address:${(content.length === 4 ? fromWasi("ipv4", [...content]) : fromWasi("ipv6", groups)).address}`];
}

export function describe(der: Uint8Array): Certificate {
  const raw = bytesOf(der);
  const fields = children(children(parse(raw))[0]!).filter(({ tag }) => tag !== 0xa0);
  const [serial, , issuer, validity, subject] = fields as [Element, Element, Element, Element, Element];
  const extensions = fields
    .filter(({ tag }) => tag === 0xa3)
    .flatMap(children)
    .flatMap(children)
    .map(children);
  const names = extensions.find(([kind]) => oidOf(kind!) === ALTERNATIVE_NAMES)?.at(-1);
  const fingerprint = (hash: string): string =>
    digest(hash, raw)
      .toString("hex")
      .toUpperCase()
      .replace(/..(?!$)/g, "$&:");
  const [from, to] = children(validity).map(timeOf);
  return {
    subject: nameOf(subject),
    issuer: nameOf(issuer),
    subjectaltname: names && children(parse(names.content)).flatMap(alternativeName).join(", "),
    valid_from: from,
    valid_to: to,
    fingerprint: fingerprint("sha1"),
    fingerprint256: fingerprint("sha256"),
    fingerprint512: fingerprint("sha512"),
    serialNumber: serial.content
      .toString("hex")
      .replace(/^00(?=.)/, "")
      .toUpperCase(),
    raw,
  };
}

export function checkServerIdentity(host: string, cert: Certificate): Error | undefined {
  const listed = (kind: string): string[] =>
    (cert.subjectaltname?.split(", ") ?? [])
      .filter((name) => name.startsWith(kind))
      .map((name) => name.slice(kind.length));
  const plain = (name: string): string => name.toLowerCase().replace(/\.$/, "");
  const isSameAddress = (address: string): boolean =>
    String(toWasi(address, 0).val.address) === String(toWasi(host, 0).val.address);
  const covers = (name: string): boolean =>
    name === plain(host) || (/^\*\..+\./.test(name) && name === plain(host).replace(/^[^.]+/, "*"));

  const names = listed("DNS:").length > 0 ? listed("DNS:") : [cert.subject?.CN ?? ""];
  if (isIP(host) ? listed("IP Address:").some(isSameAddress) : names.map(plain).some(covers)) return undefined;
  const reason = `Host: ${host}. is not in the cert's altnames: ${cert.subjectaltname ?? names[0]}`;
  const error = coded("ERR_TLS_CERT_ALTNAME_INVALID", `Hostname/IP does not match certificate's altnames: ${reason}`);
  return Object.assign(error, { reason, host, cert });
}
