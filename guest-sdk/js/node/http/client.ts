// What `node:http` and `node:https` share.

import { lacking } from "../../runtime/errors.js";
import type { Agent } from "./agent.js";
import { ClientRequest, type Options } from "./request.js";

function optionsOf(url: URL): Options {
  const { protocol, hostname, port, pathname, search, username, password } = url;
  const auth = username || password ? { auth: decodeURIComponent(`${username}:${password}`) } : {};
  return { protocol, hostname: hostname.replace(/^\[|\]$/g, ""), port, path: pathname + search, ...auth };
}

export function client(name: string, Agent: new (options?: object) => Agent): { globalAgent: Agent } {
  const request = (...args: any[]): ClientRequest => {
    const listener = typeof args.at(-1) === "function" && args.pop();
    const given = args.map((each) =>
      typeof each === "string" || each instanceof URL ? optionsOf(new URL(each)) : each,
    );
    const made = new ClientRequest(Object.assign({}, ...given), module.globalAgent);
    return listener ? made.once("response", listener) : made;
  };
  const module = {
    Agent,
    globalAgent: new Agent({ keepAlive: true }),
    request,
    get: (...args: unknown[]): ClientRequest => request(...args).end(),
    ...lacking(
      name,
      "Server ServerResponse createServer",
      "a job cannot accept connections; start runs through the API",
    ),
  };
  return module;
}
