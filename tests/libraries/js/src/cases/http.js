import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { Readable } from "node:stream";
import { buffer, json } from "node:stream/consumers";
import { checkServerIdentity } from "node:tls";

import nodeFetch from "node-fetch";

import { bothWays, CLOSED, failure, pick, steps } from "../outcomes.js";

export const responseTo = async (request) => (await once(request, "response"))[0];

export async function echoed(request) {
  const { method, path, headers, body } = await json(await responseTo(request));
  return { method, path, body, ...pick(headers, "authorization", "content-length", "transfer-encoding", "x-list") };
}

export default () =>
  bothWays((origin, secure) => {
    const { get, request, Agent } = secure ? https : http;
    const { hostname, port } = new URL(origin);
    return steps({
      get: () =>
        echoed(get({ hostname, port, path: "/echo?a=1", auth: "user:pass", headers: { "X-List": ["a", "b"] } })),
      usualCheck: () => echoed(get(`${origin}/echo`, { checkServerIdentity })),
      whole: () => echoed(request(`${origin}/echo`, { method: "post" }).end("Grüße")),
      empty: () => echoed(request(`${origin}/echo`, { method: "PUT" }).end()),
      piped: () => echoed(Readable.from(["a", "b"]).pipe(request(`${origin}/echo`, { method: "POST" }))),
      async response() {
        const response = await responseTo(get(new URL(`${origin}/cookies`)));
        await buffer(response);
        return [
          pick(response, "statusCode", "statusMessage", "complete"),
          pick(response.headers, "set-cookie", "content-type"),
        ];
      },
      raw: async () => (await buffer(await responseTo(get(`${origin}/gzip`)))).toString("hex", 0, 2),
      long: async () => (await buffer(await responseTo(get(`${origin}/bytes/3000000`)))).length,
      async events() {
        const [seen, sent] = [[], get(`${origin}/status/404`)];
        for (const event of ["socket", "finish", "response"]) sent.on(event, () => seen.push(event));
        sent.on("response", (response) => response.resume().on("end", () => seen.push("end")));
        await once(sent, "close");
        return seen.slice(0, 3);
      },
      queued() {
        const agent = new Agent({ keepAlive: true, maxSockets: 2 });
        return Promise.all(
          [1, 2, 3, 4, 5].map(async (number) => (await echoed(get(`${origin}/echo?${number}`, { agent }))).path),
        );
      },
      timeout() {
        const slow = get(`${origin}/slow/5000`, { timeout: 20 }).on("timeout", () => slow.destroy());
        return failure(() => responseTo(slow), "code", "message");
      },
      aborted: () =>
        failure(() => responseTo(get(`${origin}/slow/5000`, { signal: AbortSignal.timeout(20) })), "name", "code"),
      broken: () => failure(async () => buffer(await responseTo(get(`${origin}/broken`))), "code"),
      closed: () => failure(() => responseTo(http.get(CLOSED)), "code", "message"),
      badHeader: () => failure(() => get(origin, { headers: { a: "b\r\nc: d" } }), "code"),
      nodeFetch: async () => (await (await nodeFetch(`${origin}/redirect/302?to=/gzip`)).json()).text.length,
    });
  });
