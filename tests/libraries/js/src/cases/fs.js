import fs from "node:fs";
import fsp from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { failure, steps } from "../outcomes.js";

const here = path.dirname(fileURLToPath(import.meta.url));

export default () => {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), "case-"));
  const at = (...names) => path.join(dir, ...names);
  const refusal = async (work) =>
    (await failure(work, "code", "syscall", "message")).map((fact) => fact.replaceAll(dir, ""));
  return steps({
    beside: () =>
      ["de", "en"].map((language) =>
        fs.readFileSync(path.join(here, "../../assets/letters", `${language}.txt`), "utf8"),
      ),
    byUrl: () => fsp.readFile(new URL("../../assets/footer.txt", import.meta.url), "utf8"),
    relative: () => fs.readFileSync("assets/rates.csv", "utf8"),
    async whole() {
      fs.writeFileSync(at("a.txt"), "Grü");
      await fsp.appendFile(at("a.txt"), Buffer.from("ße"));
      await fsp.writeFile(at("b.txt"), Readable.from(["in ", "pieces"]));
      return [await promisify(fs.readFile)(at("a.txt"), "utf8"), fs.readFileSync(at("b.txt"), "base64")];
    },
    async handle() {
      const file = await fsp.open(at("c.bin"), "w+");
      await file.write("0123456789");
      await file.write("ab", 2);
      await file.truncate(6);
      const { bytesRead, buffer } = await file.read(Buffer.alloc(8), 0, 8, 1);
      await file.close();
      return [bytesRead, buffer.toString("hex")];
    },
    async streams() {
      await pipeline(Readable.from([Buffer.alloc(2_500_000, "abc"), "end"]), fs.createWriteStream(at("long")));
      return [fs.readFileSync(at("long")).length, await text(fs.createReadStream(at("long"), { start: 2_499_998 }))];
    },
    inherited() {
      fs.chmodSync(at("a.txt"), fs.statSync(at("a.txt")).mode);
      const stream = Object.create(fs.ReadStream.prototype);
      fs.ReadStream.call(stream, at("a.txt"));
      return text(stream);
    },
    tree() {
      fs.mkdirSync(at("x/y"), { recursive: true });
      fs.copyFileSync(at("a.txt"), at("x/y/copy"));
      fs.renameSync(at("b.txt"), at("x/moved"));
      fs.cpSync(at("x"), at("z"), { recursive: true });
      return [
        fs.readdirSync(dir, { recursive: true }).sort(),
        fs.readdirSync(at("z"), { withFileTypes: true }).map((entry) => [entry.name, entry.isDirectory()]),
      ];
    },
    stat() {
      fs.utimesSync(at("a.txt"), 1, new Date(1_700_000_000_500));
      const { size, mtime } = fs.statSync(at("a.txt"));
      return [
        size,
        mtime,
        fs.statSync(dir).isDirectory(),
        fs.existsSync(at("none")),
        fs.statSync(at("none"), { throwIfNoEntry: false }),
        fs.realpathSync(at("x/../a.txt")).replace(dir, ""),
      ];
    },
    missing: () => refusal(() => fs.readFileSync(at("none"))),
    exists: () => refusal(() => fs.writeFileSync(at("a.txt"), "", { flag: "wx" })),
    notEmpty: () => refusal(() => fsp.rmdir(at("x"))),
    directory: () => failure(() => fs.readFileSync(dir), "code"),
    removed() {
      fs.rmSync(dir, { recursive: true });
      fs.rmSync(dir, { force: true });
      return fs.existsSync(dir);
    },
  });
};
