// Node's modules that make no sense in the sandbox. Packages import them for features that a job may never use, so
// each loads, and its functions throw.

import * as http2Constants from "unenv/node/internal/http2/constants";

import { lacking } from "../runtime/errors.js";

const AS_COMMAND = "run this as a `command` job";

export default {
  child_process: lacking(
    "child_process",
    "ChildProcess exec execFile execFileSync execSync fork spawn spawnSync",
    AS_COMMAND,
  ),
  cluster: {
    isPrimary: true,
    isMaster: true,
    isWorker: false,
    ...lacking("cluster", "fork setupPrimary", "give the job `shards`"),
  },
  dgram: lacking("dgram", "Socket createSocket", "use TCP or HTTP"),
  domain: lacking("domain", "Domain create createDomain", "use try and catch"),
  http2: {
    constants: { ...http2Constants },
    ...lacking("http2", "connect createServer createSecureServer", "use HTTP/1.1"),
  },
  inspector: lacking("inspector", "Session open", AS_COMMAND),
  repl: lacking("repl", "start", AS_COMMAND),
  sqlite: lacking("sqlite", "DatabaseSync", "use `ctx.database`"),
  test: lacking("test", "test describe it", "run tests on Node"),
  trace_events: lacking("trace_events", "createTracing", AS_COMMAND),
  tty: { isatty: (): boolean => false, ...lacking("tty", "ReadStream WriteStream", "use `console`") },
  v8: lacking("v8", "serialize deserialize getHeapStatistics setFlagsFromString", "use JSON or `structuredClone`"),
  vm: lacking(
    "vm",
    "Script createContext compileFunction runInContext runInNewContext runInThisContext",
    "use `new Function`",
  ),
  wasi: lacking("wasi", "WASI", AS_COMMAND),
  worker_threads: {
    isMainThread: true,
    parentPort: null,
    workerData: null,
    threadId: 0,
    markAsUncloneable(): void {},
    ...lacking("worker_threads", "Worker MessageChannel MessagePort BroadcastChannel", "give the job `shards`"),
  },
};
