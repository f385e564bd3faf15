import { isUtf8 } from "node:buffer";
import { inspect } from "node:util";

import { failure, hex, steps } from "../outcomes.js";

const ENCODINGS = ["utf8", "latin1", "ascii", "hex", "base64", "base64url", "utf16le"];
const TEXTS = [
  "",
  "Grüße 😀",
  "\ufeffmark",
  "\ud83d",
  "0aFf1",
  "0azz11",
  "YQ",
  "YWI=YQ==",
  "Y W\nJj-_+/",
  "YWJjZ",
  "!!",
];
const BYTES = [
  [],
  [0, 127, 128, 255, 251, 239],
  [0xef, 0xbb, 0xbf, 97],
  [0xf0, 0x9f, 0x98],
  [0xc0, 0x80, 0xed, 0xa0, 0x80],
];

export default () =>
  steps({
    encode: () =>
      ENCODINGS.map((encoding) =>
        TEXTS.filter((text) => !/base64/.test(encoding) || (!/[^\s!-~]/.test(text) && !text.includes("\ufeff"))).map(
          (text) => hex(Buffer.from(text, encoding)),
        ),
      ),
    decode: () => ENCODINGS.map((encoding) => BYTES.map((bytes) => escape(Buffer.from(bytes).toString(encoding)))),
    ranges: () =>
      [
        [1, 3],
        [-1, 2],
        [3, 1],
        [2, 99],
        [NaN, undefined],
      ].map(([start, end]) => Buffer.from("abcdef").toString("utf8", start, end)),
    sharing() {
      const memory = new Uint8Array([1, 2, 3, 4]);
      const [shared, copied] = [Buffer.from(memory.buffer, 1, 2), Buffer.from(memory)];
      shared.slice(1).fill(9);
      return [
        [...memory],
        copied,
        shared.subarray(1) instanceof Buffer,
        Buffer.isBuffer(memory),
        shared instanceof Uint8Array,
      ];
    },
    sources: () => [
      Buffer.from(Uint16Array.of(1, 258)),
      Buffer.from(Buffer.of(7).toJSON()),
      Buffer.from(new String("a")),
      Buffer.from({ length: 1, 0: 5 }),
    ],
    write() {
      const target = Buffer.alloc(6, "ab");
      return [
        target.write("€€€", 1),
        hex(target),
        target.write("ffee", 4, "hex"),
        target.write("xyz", 0, 2, "latin1"),
        hex(target),
      ];
    },
    numbers() {
      const target = Buffer.alloc(24);
      const ends = [
        target.writeInt32BE(-2),
        target.writeDoubleLE(0.1, 4),
        target.writeBigUInt64BE(2n ** 63n, 12),
        target.writeUIntLE(65537, 20, 3),
      ];
      return [
        ends,
        hex(target),
        target.readInt32BE(),
        target.readDoubleLE(4),
        String(target.readBigInt64BE(12)),
        target.readUint16LE(20),
        hex(target.swap32()),
      ];
    },
    search() {
      const text = Buffer.from("one two one");
      return [
        text.indexOf("one", 1),
        text.lastIndexOf("one"),
        text.lastIndexOf("one", 7),
        text.indexOf(111, -4),
        text.indexOf(""),
        text.includes(Buffer.from("two!")),
      ];
    },
    copy() {
      const target = Buffer.from("0123456");
      return [
        Buffer.from("abc").copy(target, 5),
        target.copy(target, 0, 3, 6),
        String(target),
        String(Buffer.concat([target, Uint8Array.of(33)], 3)),
      ];
    },
    compare: () => [
      Buffer.compare(Buffer.of(1), Buffer.of(1, 0)),
      Buffer.of(2).compare(Uint8Array.of(1)),
      Buffer.of(1).equals(Uint8Array.of(1)),
    ],
    facts: () => [
      Buffer.byteLength("€"),
      Buffer.byteLength("YWI=", "base64"),
      Buffer.isEncoding("UTF-8"),
      isUtf8(Buffer.of(255)),
      inspect(Buffer.of(1, 171)),
    ],
    errors: () =>
      Promise.all(
        [() => Buffer.from(5), () => Buffer.from("a", "utf9"), () => Buffer.alloc(-1)].map((work) =>
          failure(work, "name", "code"),
        ),
      ),
  });
