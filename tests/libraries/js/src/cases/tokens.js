import { createPrivateKey, createPublicKey } from "node:crypto";

import * as jose from "jose";
import jwt from "jsonwebtoken";

import KEYS from "../keys.js";
import { failure, steps } from "../outcomes.js";

const CLAIMS = { sub: "zoë", iat: 1_767_225_600 };
const pem = (kind) => createPrivateKey({ key: KEYS[kind].key, format: "jwk" }).export({ type: "pkcs8", format: "pem" });
const publicPem = (kind) => createPublicKey(pem(kind)).export({ type: "spki", format: "pem" });

export default () =>
  steps({
    signed: () => [
      jwt.sign(CLAIMS, "secret", { expiresIn: "1h" }),
      jwt.sign(CLAIMS, pem("rsa"), { algorithm: "RS256" }),
    ],
    verified: () =>
      [
        ["rsa", "RS512"],
        ["rsa", "PS256"],
        ["ec", "ES256"],
      ].map(([kind, algorithm]) => jwt.verify(jwt.sign(CLAIMS, pem(kind), { algorithm }), publicPem(kind))),
    expired: () =>
      failure(() => jwt.verify(jwt.sign(CLAIMS, "secret", { expiresIn: 1 }), "secret"), "name", "expiredAt"),
    forged: () => failure(() => jwt.verify(jwt.sign(CLAIMS, "other"), "secret"), "message"),
    async jose() {
      const token = await new jose.SignJWT(CLAIMS)
        .setProtectedHeader({ alg: "RS256" })
        .sign(await jose.importPKCS8(pem("rsa"), "RS256"));
      return [token, (await jose.jwtVerify(token, await jose.importSPKI(publicPem("rsa"), "RS256"))).payload];
    },
  });
