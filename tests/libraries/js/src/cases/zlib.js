import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import zlib from "node:zlib";

import { failure, steps } from "../outcomes.js";

/** "wasmcron", as other programs compress it. */
const GZIP = Buffer.from("H4sIAAAAAAAAAytPLM5NLsrPAwA=", "base64");
const sum = (bytes) => createHash("sha1").update(bytes).digest("hex");

export default () => {
  // It does not shrink much, and is longer than one of the host's steps.
  const data = Buffer.concat(
    Array.from({ length: 40 }, (_, at) => createHash("sha512").update(String(at)).digest()).map((seed) =>
      Buffer.alloc(50_000, seed),
    ),
  );
  const packed = zlib.gzipSync(data);
  return steps({
    foreign: () => [
      String(zlib.inflateRawSync(GZIP.subarray(10))),
      String(zlib.brotliDecompressSync(Buffer.from("iwOAd2FzbWNyb24D", "base64"))),
    ],
    whole: () =>
      [
        zlib.gunzipSync(packed),
        zlib.inflateSync(zlib.deflateSync(data, { level: 0 })),
        zlib.inflateRawSync(zlib.deflateRawSync(data)),
        zlib.unzipSync(packed),
      ].map(sum),
    shrinks: () => packed.length < data.length / 10,
    later: async () => sum(await promisify(zlib.gunzip)(await promisify(zlib.gzip)(data, { level: 9 }))),
    streamed: async () =>
      sum(
        await buffer(
          Readable.from([data, data])
            .pipe(zlib.createGzip({ level: 0 }))
            .pipe(zlib.createGunzip()),
        ),
      ),
    expanding: async () => sum(await buffer(Readable.from([packed]).pipe(zlib.createUnzip()))),
    members: () =>
      String(
        zlib.gunzipSync(Buffer.concat([zlib.gzipSync("a"), zlib.gzipSync(""), zlib.gzipSync("b"), Buffer.alloc(3)])),
      ),
    async flush() {
      const deflate = zlib.createDeflate();
      deflate.write("so far");
      await new Promise((done) => deflate.flush(done));
      return String(zlib.inflateSync(deflate.read(), { finishFlush: zlib.constants.Z_SYNC_FLUSH }));
    },
    crc: () => [zlib.crc32(data), zlib.crc32("b", zlib.crc32("a"))],
    short: () => failure(() => zlib.gunzipSync(packed.subarray(0, 200)), "code", "message"),
    shortStream: () =>
      failure(() => buffer(Readable.from([packed.subarray(0, 200)]).pipe(zlib.createGunzip())), "code"),
    wrong: () => failure(() => zlib.gunzipSync(Buffer.from("not gzip at all")), "code", "message"),
    bounded: () => failure(() => zlib.gunzipSync(packed, { maxOutputLength: 1000 }), "code"),
  });
};
