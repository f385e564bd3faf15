import dns from "node:dns/promises";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { buffer, text } from "node:stream/consumers";
import tls from "node:tls";

import { failure, pick, steps } from "../outcomes.js";
import { echoed, responseTo } from "./http.js";

const { CA_PEM: ca, ECHO_PORT, ECHO_TLS_PORT, CLOSED_PORT, HTTP_ORIGIN, HTTPS_ORIGIN } = process.env;
const host = "127.0.0.1";
const secure = (options) => tls.connect({ host, port: ECHO_TLS_PORT, ...options });

export default () =>
  steps({
    async events() {
      const [socket, seen] = [net.connect(ECHO_PORT, host), []];
      for (const event of ["connect", "ready", "data", "finish", "end", "close"])
        socket.on(event, () => seen.push(event));
      await once(socket.setNoDelay().setKeepAlive(true, 5000).end("before it connects"), "close");
      return [seen, pick(socket, "bytesRead", "bytesWritten", "destroyed")];
    },
    long: () =>
      Promise.all(
        [net.connect(ECHO_PORT, host), secure()].map(
          async (socket) => (await buffer(socket.end(Buffer.alloc(5_000_000)))).length,
        ),
      ),
    byName: async () => [
      await text(net.connect(ECHO_PORT, "localhost").end("named")),
      await dns.lookup("localhost", 4),
    ],
    async idle() {
      const socket = net.connect({ host, port: ECHO_PORT });
      await once(socket, "connect");
      await once(socket.setTimeout(10), "timeout");
      return [pick(socket, "remoteAddress", "remoteFamily", "readyState"), socket.destroy().destroyed];
    },
    closed: () => failure(() => once(net.connect(CLOSED_PORT, host), "connect"), "code", "errno", "syscall", "message"),
    addresses: () => ["1.2.3.4", "1.2.3", "01.2.3.4", "::1", "::ffff:1.2.3.4", "1::2::3", "name"].map(net.isIP),
    async handshake() {
      const socket = secure({ ca });
      await once(socket, "secureConnect");
      const certificate = pick(
        socket.getPeerCertificate(),
        "subject",
        "issuer",
        "subjectaltname",
        "valid_to",
        "fingerprint256",
        "serialNumber",
      );
      return [socket.authorized, socket.getProtocol(), certificate, await text(socket.end("secret"))];
    },
    over: () => text(tls.connect({ socket: net.connect(ECHO_TLS_PORT, host), host }).end("over a socket")),
    wrongName: () => failure(() => once(secure({ servername: "localhost" }), "secureConnect"), "code"),
    ownCheck: () =>
      failure(
        () => once(secure({ checkServerIdentity: (_, { subject }) => new Error(subject.CN) }), "secureConnect"),
        "message",
      ),
    wrongAuthority: () => failure(() => once(secure({ ca: process.env.OTHER_CA_PEM }), "secureConnect"), "code"),
    unverified: () => text(secure({ servername: "localhost", rejectUnauthorized: false }).end("unverified")),
    ownAuthority: () =>
      echoed(https.request(`${HTTPS_ORIGIN}/echo`, { method: "POST", agent: new https.Agent({ ca }) }).end("body")),
    download: async () => (await buffer(await responseTo(https.get(`${HTTPS_ORIGIN}/bytes/1000000`, { ca })))).length,
    async upgrade() {
      const [response, socket] = await once(
        http.get(HTTP_ORIGIN, { headers: { connection: "upgrade", upgrade: "echo" } }),
        "upgrade",
      );
      return [response.statusCode, await text(socket.end("upgraded"))];
    },
  });
