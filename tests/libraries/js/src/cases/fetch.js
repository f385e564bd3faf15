import { Readable } from "node:stream";

import { bothWays, CLOSED, failure, pick, steps } from "../outcomes.js";

const HEADERS = ["accept", "authorization", "content-length", "content-type", "cookie", "user-agent", "x-name"];

async function echoed(...request) {
  const { method, path, headers, body } = await (await fetch(...request)).json();
  return { method, path, body, ...pick(headers, ...HEADERS) };
}

export default () =>
  bothWays((origin, secure) => {
    const via = (status, to) => `${origin}/redirect/${status}?to=${encodeURIComponent(to)}`;
    const post = { method: "POST", body: "Grüße", headers: { authorization: "Bearer x", cookie: "a=1" } };
    const other = process.env[secure ? "HTTP_ORIGIN" : "HTTPS_ORIGIN"];
    return steps({
      get: () => echoed(`${origin}/echo?q=ä b|{}#part`, { headers: { "X-Name": "café" } }),
      bodies: () =>
        Promise.all(
          [undefined, new URLSearchParams({ a: "b c" }), Buffer.from("bytes"), new Blob(["blob"], { type: "a/b" })].map(
            (body) => echoed(`${origin}/echo`, { method: "put", body }),
          ),
        ),
      request: () => echoed(new Request(`${origin}/echo`, post).clone()),
      streamed: () =>
        Promise.all(
          [Readable.from(["a", "b"].map((text) => Buffer.from(text))), new Blob(["ab"]).stream()].map((body) =>
            echoed(`${origin}/echo`, { method: "POST", body, duplex: "half" }),
          ),
        ),
      async form() {
        const body = new FormData();
        body.append("file", new File(["a,b"], "a.csv", { type: "text/csv" }));
        const sent = await echoed(`${origin}/echo`, { method: "POST", body });
        return sent.body.replaceAll(sent["content-type"].split("boundary=")[1], "").trim();
      },
      redirects: () => Promise.all([301, 302, 303, 307, 308].map((status) => echoed(via(status, "/echo"), post))),
      elsewhere: () => echoed(via(307, `${other}/echo`), post),
      async redirected() {
        const response = await fetch(via(302, "/status/201"));
        const copy = response.clone();
        return [
          pick(copy, "status", "statusText", "ok", "redirected"),
          copy.url.replace(origin, ""),
          await response.json(),
          await copy.text(),
        ];
      },
      manual: async () => (await fetch(new Request(via(302, "/echo"), { redirect: "manual" }))).headers.get("location"),
      refused: () => failure(() => fetch(via(302, "/echo"), { redirect: "error" }), "name", "message"),
      loop: () => failure(() => fetch(`${origin}/loop`), "message", "cause.message"),
      decoded: () =>
        Promise.all(
          ["gzip", "deflate", "br"].map(
            async (coding) => (await (await fetch(`${origin}/${coding}`)).json()).text.length,
          ),
        ),
      cookies: async () => (await fetch(`${origin}/cookies`)).headers.getSetCookie(),
      bodiless: async () => [
        (await fetch(`${origin}/status/204`)).body,
        await (await fetch(`${origin}/gzip`, { method: "HEAD" })).text(),
      ],
      async download() {
        let length = 0;
        for await (const piece of (await fetch(`${origin}/bytes/3000000`)).body) length += piece.length;
        return length;
      },
      upload: async () => (await fetch(`${origin}/length`, { method: "POST", body: Buffer.alloc(3_000_000) })).json(),
      async unread() {
        const responses = secure
          ? []
          : await Promise.all(Array.from({ length: 400 }, () => fetch(`${origin}/status/200`)));
        return responses.filter(({ ok }) => ok).length;
      },
      timeout: () => failure(() => fetch(`${origin}/slow/5000`, { signal: AbortSignal.timeout(20) }), "name"),
      broken: () => failure(async () => (await fetch(`${origin}/broken`)).text(), "name"),
      closed: () => failure(() => fetch(CLOSED), "message", "cause.code"),
    });
  });
