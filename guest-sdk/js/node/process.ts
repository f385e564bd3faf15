// `process`. It is made while the handler is built, so what depends on the attempt is read when it is first used.

import { getArguments, getEnvironment } from "wasi:cli/environment@0.2.10";
import { exit } from "wasi:cli/exit@0.2.0";
import { now } from "wasi:clocks/monotonic-clock@0.2.0";
import * as log from "wasmcron:handler/log@0.1.0";

import { lacking, unsupported } from "../runtime/errors.js";
import { defineLazily } from "../runtime/lazy.js";
import { nextTick, uncaught } from "../runtime/loop.js";
import { setTimeZone } from "../src/intl/index.js";
import EventEmitter from "./events.js";
import { standardStream } from "./stdio.js";

/** The release whose behaviour these modules follow. Packages choose their code by it. */
const VERSION = "22.12.0";

function environment(): Record<string, string | undefined> {
  return new Proxy<Record<string, string | undefined>>(Object.fromEntries(getEnvironment()), {
    set(variables, name, value) {
      if (name === "TZ") setTimeZone(String(value));
      return Reflect.set(variables, name, String(value));
    },
    deleteProperty(variables, name) {
      if (name === "TZ") setTimeZone(undefined);
      return Reflect.deleteProperty(variables, name);
    },
  });
}

function hrtime([seconds, nanoseconds] = [0, 0]): [number, number] {
  const elapsed = now() - BigInt(seconds) * 1_000_000_000n - BigInt(nanoseconds);
  return [Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)];
}

const process = Object.assign(new EventEmitter(), {
  [Symbol.toStringTag]: "process",
  title: "node",
  version: `v${VERSION}`,
  versions: { node: VERSION },
  release: { name: "node" },
  platform: "linux",
  arch: "wasm32",
  pid: 1,
  ppid: 0,
  argv0: "node",
  execPath: "/usr/bin/node",
  execArgv: [],
  features: {},
  config: { variables: {} },
  exitCode: undefined as number | string | undefined,
  nextTick,
  hrtime: Object.assign(hrtime, { bigint: now }),
  uptime: (): number => performance.now() / 1000,
  cwd: (): string => "/app",
  umask: (): number => 0o22,

  exit(code?: number | string): never {
    const status = Number((process.exitCode = code ?? process.exitCode ?? 0));
    process.emit("exit", status);
    if (status !== 0) log.error(`process.exit(${status})`);
    return exit({ tag: status === 0 ? "ok" : "err" });
  },

  emitWarning(warning: string | Error, type?: string | { type?: string }): void {
    const name = (typeof type === "string" ? type : type?.type) ?? "Warning";
    const error = typeof warning === "string" ? Object.assign(new Error(warning), { name }) : warning;
    log.warn(String(error));
    nextTick(() => process.emit("warning", error));
  },

  ...lacking("process", "chdir", "use absolute paths"),
  ...lacking("process", "loadEnvFile", "put the variables under [env] in the job file"),
  ...lacking("process", "memoryUsage cpuUsage resourceUsage", "`wasmcron runs` shows what an attempt used"),
  ...lacking("process", "kill abort binding dlopen", "run this as a `command` job"),
});

defineLazily<object>(process, {
  env: environment,
  // The script is not the entry: a guard that compares it with `import.meta.url` would run the job a second time.
  argv: (): string[] => [process.execPath, "/app/wasmcron", ...getArguments().slice(1)],
  stdout: (): object => standardStream(1),
  stderr: (): object => standardStream(2),
  stdin: (): object => new Proxy({}, { get: (_, name) => (name === "isTTY" ? undefined : noInput()) }),
});

function noInput(): never {
  throw unsupported("process.stdin", "read `ctx.input`");
}

uncaught.handle = (error, promise) =>
  (promise && process.emit("unhandledRejection", error, promise)) ||
  process.emit("uncaughtException", error, promise ? "unhandledRejection" : "uncaughtException");

export default process as typeof process & { env: Record<string, string | undefined> };
