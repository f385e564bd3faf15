// `node main.js KEY CERTIFICATE`: starts every server on a free loopback port, and prints their addresses as one line
// of JSON, by the names that the cases find them under in their environment.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import tls from "node:tls";

import { mailServer } from "./mail.js";
import { s3 } from "./s3.js";
import { web } from "./web.js";

const identity = { key: readFileSync(process.argv[2]), cert: readFileSync(process.argv[3]) };

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return String(server.address().port);
}

/** A route gets the request with its whole body. */
const serve = (route) => async (request, response) => {
  try {
    const body = Buffer.concat(await request.toArray());
    await route({ method: request.method, url: request.url, headers: request.headers, body }, response);
  } catch (error) {
    response.destroy(error);
  }
};

const echo = (socket) => socket.on("error", () => socket.destroy()).pipe(socket);

/** Any protocol that a request upgrades to is an echo. */
const withUpgrades = (server) =>
  server.on("upgrade", (request, socket) => {
    socket.write(
      `HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: ${request.headers.upgrade}\r\n\r\n`,
    );
    echo(socket);
  });

const addresses = {
  HTTP_ORIGIN: `http://127.0.0.1:${await listen(withUpgrades(http.createServer(serve(web))))}`,
  HTTPS_ORIGIN: `https://127.0.0.1:${await listen(withUpgrades(https.createServer(identity, serve(web))))}`,
  S3_ORIGIN: `http://127.0.0.1:${await listen(http.createServer(serve(s3)))}`,
  S3_TLS_ORIGIN: `https://127.0.0.1:${await listen(https.createServer(identity, serve(s3)))}`,
  SMTP_PORT: await listen(mailServer(identity)),
  SMTPS_PORT: await listen(mailServer({ ...identity, secure: true })),
  ECHO_PORT: await listen(net.createServer({ allowHalfOpen: true }, echo)),
  ECHO_TLS_PORT: await listen(tls.createServer({ ...identity, allowHalfOpen: true }, echo)),
};
console.log(JSON.stringify(addresses));
