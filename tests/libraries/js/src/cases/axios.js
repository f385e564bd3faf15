import { text } from "node:stream/consumers";

import axios from "axios";

import { bothWays, CLOSED, failure, pick, steps } from "../outcomes.js";

export default () =>
  bothWays((baseURL) => {
    const api = axios.create({ baseURL, proxy: false, timeout: 60_000 });
    const echoed = ({ data }) => ({
      ...pick(data, "method", "path", "body"),
      ...pick(data.headers, "authorization", "content-type", "user-agent"),
    });
    return steps({
      get: async () =>
        echoed(await api.get("/echo", { params: { q: "ä b", list: [1, 2] }, auth: { username: "u", password: "p" } })),
      post: async () => echoed(await api.post("/echo", { name: "Zoë" })),
      async multipart() {
        const { body, headers } = (await api.postForm("/echo", { name: "Zoë", file: Buffer.from("a,b") })).data;
        return body.replaceAll(headers["content-type"].split("boundary=")[1], "");
      },
      redirected: async () => echoed(await api.post("/redirect/307?to=/echo", "text")),
      decoded: () =>
        Promise.all(["gzip", "deflate", "br"].map(async (coding) => (await api.get(`/${coding}`)).data.text.length)),
      streamed: async () => text((await api.get("/bytes/40", { responseType: "stream" })).data),
      throughFetch: async () => echoed(await api.put("/echo", { a: 1 }, { adapter: "fetch" })),
      status: () => failure(() => api.get("/status/422"), "code", "message", "response.data"),
      timeout: () => failure(() => api.get("/slow/5000", { timeout: 20 }), "code", "message"),
      closed: () => failure(() => api.get(CLOSED), "code"),
    });
  });
