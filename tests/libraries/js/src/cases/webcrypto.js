import KEYS from "../keys.js";
import { failure, hex, pick, steps } from "../outcomes.js";

const { subtle } = crypto;
const MESSAGE = new TextEncoder().encode("message");
const raw = (algorithm, ...usages) => subtle.importKey("raw", new Uint8Array(32).fill(7), algorithm, false, usages);

async function signed(kind, algorithm) {
  const own = await subtle.importKey("jwk", KEYS[kind].key, algorithm, true, ["sign"]);
  const open = await subtle.importKey(
    "jwk",
    pick(KEYS[kind].key, "kty", ...({ rsa: ["n", "e"], ec: ["crv", "x", "y"] }[kind] ?? ["crv", "x"])),
    algorithm,
    true,
    ["verify"],
  );
  const signature = await subtle.sign(algorithm, own, MESSAGE);
  const verdicts = [
    await subtle.verify(algorithm, open, signature, MESSAGE),
    await subtle.verify(algorithm, open, signature, MESSAGE.subarray(1)),
  ];
  return [own.type, own.algorithm.name, signature.byteLength, verdicts, hex(await subtle.exportKey("spki", open))];
}

async function sealed(algorithm) {
  const key = await raw(algorithm.name, "encrypt", "decrypt");
  const bytes = await subtle.encrypt(algorithm, key, new Uint8Array(70));
  return [key.algorithm, hex(bytes), hex(await subtle.decrypt(algorithm, key, bytes))];
}

export default () =>
  steps({
    digest: async () => hex(await subtle.digest("sha-384", MESSAGE)),
    hmac: async () => hex(await subtle.sign("HMAC", await raw({ name: "HMAC", hash: "SHA-256" }, "sign"), MESSAGE)),
    gcm: () => sealed({ name: "AES-GCM", iv: new Uint8Array(12), additionalData: MESSAGE, tagLength: 96 }),
    cbc: () => sealed({ name: "AES-CBC", iv: new Uint8Array(16) }),
    ctr: () => sealed({ name: "AES-CTR", counter: new Uint8Array(16).fill(254), length: 8 }),
    rsa: () => signed("rsa", { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" }),
    pss: () => signed("rsa", { name: "RSA-PSS", hash: "SHA-256", saltLength: 32 }),
    ecdsa: () => signed("ec", { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" }),
    ed25519: () => signed("ed25519", { name: "Ed25519" }),
    async derived() {
      const how = { name: "PBKDF2", hash: "SHA-512", salt: MESSAGE, iterations: 1000 };
      const key = await subtle.deriveKey(
        how,
        await raw("PBKDF2", "deriveKey"),
        { name: "AES-GCM", length: 256 },
        true,
        ["encrypt"],
      );
      const bits = await subtle.deriveBits(
        { name: "HKDF", hash: "SHA-256", salt: MESSAGE, info: MESSAGE },
        await raw("HKDF", "deriveBits"),
        128,
      );
      return [await subtle.exportKey("jwk", key), hex(bits), key instanceof CryptoKey];
    },
    async agreed() {
      const pairs = await Promise.all(
        [0, 1].map(() => subtle.generateKey({ name: "ECDH", namedCurve: "P-256" }, false, ["deriveBits"])),
      );
      const secrets = await Promise.all(
        pairs.map(({ privateKey }, at) =>
          subtle.deriveBits({ name: "ECDH", public: pairs[1 - at].publicKey }, privateKey, 256),
        ),
      );
      return new Set(secrets.map(hex)).size;
    },
    forged: () =>
      failure(
        async () =>
          subtle.decrypt(
            { name: "AES-GCM", iv: new Uint8Array(12) },
            await raw("AES-GCM", "decrypt"),
            new Uint8Array(20),
          ),
        "name",
      ),
    misused: () =>
      failure(
        async () =>
          subtle.encrypt({ name: "AES-GCM", iv: new Uint8Array(12) }, await raw("AES-GCM", "decrypt"), MESSAGE),
        "name",
      ),
    unknown: () => failure(() => subtle.digest("SHA-7", MESSAGE), "name"),
  });
