// `node:os`, which describes the sandbox, not the machine.

import { constants } from "unenv/node/os";
import { host } from "wasmcron:handler/context@0.1.0";

import { lacking } from "../runtime/errors.js";
import process from "./process.js";

export default {
  EOL: "\n",
  devNull: "/dev/null",
  constants,
  hostname: host,
  platform: (): string => process.platform,
  arch: (): string => process.arch,
  machine: (): string => process.arch,
  type: (): string => "Linux",
  release: (): string => "0.0.0",
  version: (): string => "wasmcron",
  endianness: (): string => "LE",
  availableParallelism: (): number => 1,
  // Node too returns none where it cannot tell.
  cpus: (): never[] => [],
  tmpdir: (): string => process.env.TMPDIR?.replace(/(?<=.)\/$/, "") || "/tmp",
  homedir: (): string => process.env.HOME || "/app",
  ...lacking(
    "os",
    "networkInterfaces userInfo totalmem freemem loadavg uptime getPriority setPriority",
    "run this as a `command` job",
  ),
};
