// `node:dns`. The host looks up the addresses of the names in `allow.tcp`, and no other kind of record.

import { systemError, unsupported } from "../runtime/errors.js";
import { queueTask } from "../runtime/loop.js";
import { type Address, resolve as resolveName } from "./net/addresses.js";

type Done = (error: Error | null, ...results: any[]) => void;
type Query = (name: string, ...rest: any[]) => void;

const FAMILIES: Record<string, number> = { 4: 4, 6: 6, IPv4: 4, IPv6: 6, A: 4, AAAA: 6 };
const OTHER_QUERIES = "Any Caa Cname Mx Naptr Ns Ptr Soa Srv Txt".split(" ").map((kind) => `resolve${kind}`);

function find(
  name: string,
  family: number | undefined,
  none: string,
  done: (error: Error | null, found: Address[]) => void,
): void {
  resolveName(name, "PORT", (error, all) => {
    const found = all.filter((each) => !family || each.family === family);
    done(
      error ?? (found.length > 0 ? null : systemError(none, `getaddrinfo ${none} ${name}`, { hostname: name })),
      found,
    );
  });
}

function lookup(name: string, ...rest: any[]): void {
  const done: Done = rest.pop();
  const { family, all } = typeof rest[0] === "object" && rest[0] ? rest[0] : { family: rest[0], all: false };
  find(name, FAMILIES[family], "ENOTFOUND", (error, found) =>
    error ? done(error) : all ? done(null, found) : done(null, found[0]!.address, found[0]!.family),
  );
}

function resolve(name: string, ...rest: any[]): void {
  const [done, kind = "A"]: [Done, string?] = [rest.pop(), rest[0]];
  if (!FAMILIES[kind])
    return queueTask(() => done(unsupported(`a DNS query for ${kind}`, "name the host itself, or ask over HTTPS")));
  find(name, FAMILIES[kind], "ENODATA", (error, found) =>
    error
      ? done(error)
      : done(
          null,
          found.map(({ address }) => address),
        ),
  );
}

const queries: Record<string, Query> = {
  resolve,
  resolve4: (name, ...rest) => resolve(name, "A", rest.pop()),
  resolve6: (name, ...rest) => resolve(name, "AAAA", rest.pop()),
  reverse: (name, done) => resolve(name, "PTR", done),
  ...Object.fromEntries(
    OTHER_QUERIES.map((query): [string, Query] => [
      query,
      (name, done) => resolve(name, query.slice(7).toUpperCase(), done),
    ]),
  ),
};

/** The one result with an address and a family is that of `lookup`. */
const promised =
  (query: Query) =>
  (name: string, ...rest: unknown[]): Promise<unknown> =>
    new Promise((done, fail) => {
      query(name, ...rest, (error: Error | null, result: unknown, family?: number) =>
        error ? fail(error) : done(family ? { address: result, family } : result),
      );
    });

function api(all: Record<string, unknown>): object {
  class Resolver {
    cancel(): void {}
    setServers(): never {
      throw unsupported("choosing name servers", "the host uses the machine's");
    }
  }
  Object.assign(Resolver.prototype, all);
  const codes = "NODATA NOTFOUND NOTIMP SERVFAIL CONNREFUSED REFUSED TIMEOUT CANCELLED"
    .split(" ")
    .map((name) => [name, `E${name}`]);
  return {
    ...all,
    ...Object.fromEntries(codes),
    Resolver,
    setServers: Resolver.prototype.setServers,
    ADDRCONFIG: 32,
    V4MAPPED: 8,
    ALL: 16,
  };
}

Object.assign(lookup, { [Symbol.for("nodejs.util.promisify.custom")]: promised(lookup) });
const promisedQueries = Object.fromEntries(Object.entries(queries).map(([name, query]) => [name, promised(query)]));

export default { ...api(queries), lookup, promises: { ...api(promisedQueries), lookup: promised(lookup) } };
