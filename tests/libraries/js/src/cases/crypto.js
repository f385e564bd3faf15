import crypto from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";

import KEYS from "../keys.js";
import { failure, hex, steps } from "../outcomes.js";

const HASHES = ["md5", "sha1", "sha224", "SHA256", "sha384", "RSA-SHA512", "sha512-256", "sha3-256", "ripemd160"];
const LONG = Buffer.alloc(2_500_001, "0123456");
const sum = (bytes) => crypto.createHash("sha256").update(bytes).digest("base64url");
const privateKey = (kind) => crypto.createPrivateKey({ key: KEYS[kind].key, format: "jwk" });

/** In pieces that end in the middle of blocks. */
function through(cipher, data) {
  return Buffer.concat([
    ...[[0, 5], [5, 37], [37]].map((range) => cipher.update(data.subarray(...range))),
    cipher.final(),
  ]);
}

function roundTrip(algorithm, ivLength, data) {
  const [key, iv] = [Buffer.alloc(algorithm.slice(4, 7) / 8, "key"), ivLength ? Buffer.alloc(ivLength, 255) : null];
  const [cipher, decipher] = [crypto.createCipheriv(algorithm, key, iv), crypto.createDecipheriv(algorithm, key, iv)];
  const isGcm = algorithm.endsWith("gcm");
  if (isGcm) for (const each of [cipher, decipher]) each.setAAD(Buffer.from("header"));
  const sealed = through(cipher, data);
  if (isGcm) decipher.setAuthTag(cipher.getAuthTag());
  return [sum(sealed), isGcm && hex(cipher.getAuthTag()), through(decipher, sealed).equals(data)];
}

function keyFacts(kind) {
  const [own, open] = [privateKey(kind), crypto.createPublicKey(privateKey(kind))];
  const types = [
    [own, "pkcs8"],
    [open, "spki"],
    ...({
      rsa: [
        [own, "pkcs1"],
        [open, "pkcs1"],
      ],
      ec: [[own, "sec1"]],
    }[kind] ?? []),
  ];
  const pems = types.map(([key, type]) => key.export({ type, format: "pem" }));
  const [hash, padding] = [
    kind === "ed25519" ? null : "sha256",
    kind === "rsa" ? crypto.constants.RSA_PKCS1_PSS_PADDING : undefined,
  ];
  const signature = crypto.sign(hash, Buffer.from("message"), { key: pems[0], padding });
  const verifies = (text, claimed) => crypto.verify(hash, Buffer.from(text), { key: pems[1], padding }, claimed);
  return {
    kind: [
      own.type,
      own.asymmetricKeyType,
      open.asymmetricKeyDetails.modulusLength ?? open.asymmetricKeyDetails.namedCurve,
    ],
    pems: pems.map(sum),
    parsed: pems.map((pem) => crypto.createPublicKey(pem).equals(open)),
    verified: [
      verifies("message", signature),
      verifies("message", Buffer.from(KEYS[kind].signature, "base64")),
      verifies("other", signature),
    ],
    malformed: verifies("message", Buffer.alloc(7)),
  };
}

export default () =>
  steps({
    hashes: () =>
      HASHES.map((name) => [
        crypto.createHash(name).update("ü").update("00ff", "hex").digest("hex"),
        crypto.createHmac(name, "k".repeat(200)).update("x").digest("base64"),
      ]),
    async long() {
      const hash = crypto.createHash("sha256").update(LONG);
      return [
        hash.copy().update("more").digest("hex"),
        hash.digest("hex"),
        hex(await buffer(Readable.from([LONG, LONG]).pipe(crypto.createHash("md5")))),
      ];
    },
    derived: async () =>
      [
        crypto.pbkdf2Sync("password", "salt", 4096, 70, "sha256"),
        await promisify(crypto.pbkdf2)("password", "salt", 1, 20, "sha1"),
        crypto.hkdfSync("sha256", "key", "salt", "info", 70),
        crypto.scryptSync("password", "salt", 16, { N: 16 }),
      ].map(hex),
    random: () => [
      crypto.randomBytes(70_000).length,
      crypto.randomUUID().length,
      crypto.randomInt(5, 6),
      crypto.randomBytes(16).equals(crypto.randomBytes(16)),
    ],
    ciphers: () =>
      [
        ["aes-128-cbc", 16],
        ["aes-192-ctr", 16],
        ["aes-256-ecb", 0],
        ["aes-256-gcm", 12],
        ["aes-128-gcm", 16],
      ].map((cipher) => [0, 48, 1_100_001].map((length) => roundTrip(...cipher, LONG.subarray(0, length)))),
    text() {
      const cipher = crypto.createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16));
      return cipher.update("Grüße", "utf8", "base64") + cipher.final("base64");
    },
    forged: () =>
      failure(
        () =>
          crypto
            .createDecipheriv("aes-128-gcm", Buffer.alloc(16), Buffer.alloc(12))
            .setAuthTag(Buffer.alloc(16))
            .final(),
        "message",
      ),
    badPadding: () =>
      failure(
        () => through(crypto.createDecipheriv("aes-128-cbc", Buffer.alloc(16), Buffer.alloc(16)), Buffer.alloc(48)),
        "code",
      ),
    badKey: () => failure(() => crypto.createCipheriv("aes-256-cbc", "short", Buffer.alloc(16)), "code"),
    keys: () => Object.keys(KEYS).map(keyFacts),
    pkcs1: () => crypto.createSign("RSA-SHA256").update("message").sign(privateKey("rsa"), "base64"),
    certificate: () => crypto.createPublicKey(process.env.CA_PEM).export({ format: "jwk" }),
    oaep() {
      const key = { key: privateKey("rsa"), oaepHash: "sha256" };
      return [crypto.publicEncrypt(key, Buffer.from("own")), Buffer.from(KEYS.rsa.encrypted, "base64")].map((data) =>
        String(crypto.privateDecrypt(key, data)),
      );
    },
    async generated() {
      const { publicKey, privateKey } = await promisify(crypto.generateKeyPair)("rsa", { modulusLength: 768 });
      return [
        publicKey.asymmetricKeyDetails.modulusLength,
        crypto.verify("sha1", LONG, publicKey, crypto.sign("sha1", LONG, privateKey)),
      ];
    },
    equal: async () => [
      crypto.timingSafeEqual(Buffer.of(1), Buffer.of(2)),
      await failure(() => crypto.timingSafeEqual(Buffer.of(1), Buffer.of()), "code"),
    ],
  });
