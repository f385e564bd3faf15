import { createInterface } from "node:readline";
import { PassThrough, Readable, Transform, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

import { stringify } from "csv-stringify";
import { stringify as stringifySync } from "csv-stringify/sync";

import { failure, steps } from "../outcomes.js";

const ROWS = [
  { name: 'Zoë "Z", Jr', cents: 1250, at: new Date(0) },
  { name: "two\nlines", cents: null, at: undefined },
];

export default () =>
  steps({
    async pipeline() {
      const seen = [];
      const double = new Transform({ objectMode: true, transform: (value, _, done) => done(null, value * 2) });
      const slow = new Writable({
        objectMode: true,
        highWaterMark: 1,
        write: (value, _, done) => setImmediate(done, void seen.push(value)),
      });
      await pipeline(Readable.from([1, 2, 3]), double, slow);
      return seen;
    },
    failing: () =>
      failure(
        () => pipeline(Readable.from(["a"]), new Writable({ write: (_, __, done) => done(new Error("full")) })),
        "message",
      ),
    early: () => failure(() => pipeline(new PassThrough().destroy(), new PassThrough()), "code"),
    operators: () =>
      Readable.from([1, 2, 3, 4])
        .filter((value) => value % 2)
        .map(String)
        .toArray(),
    web: () => text(Readable.fromWeb(Readable.toWeb(Readable.from([Buffer.from("there and back")])))),
    async lines() {
      const lines = [];
      for await (const line of createInterface({ input: Readable.from(["a\r\nb", "c\n", "d"]), crlfDelay: Infinity }))
        lines.push(line);
      return lines;
    },
    csv: () => text(Readable.from(ROWS).pipe(stringify({ header: true, bom: true }))),
    csvSync: () => stringifySync(ROWS, { header: true, delimiter: ";" }),
  });
