// Standard output and error, which the host turns into log lines.

import { getStderr } from "wasi:cli/stderr@0.2.0";
import { getStdout } from "wasi:cli/stdout@0.2.0";

import { nextTick } from "../runtime/loop.js";
import { Output } from "../runtime/streams.js";
import { bytesOf } from "./buffer.js";
import EventEmitter from "./events.js";

const outputs: Record<number, Output> = {};

/** The log never makes a writer wait. */
export function writeStandard(fd: 1 | 2, bytes: Uint8Array): void {
  (outputs[fd] ??= new Output(fd === 1 ? getStdout() : getStderr(), () => new Error("the log is closed"))).write(
    bytes,
    () => {},
  );
}

/** Enough of a `Writable` to pipe into. A real one would bring `node:stream` into every handler. */
export function standardStream(fd: 1 | 2): object {
  const write = (data: unknown, ...rest: unknown[]): boolean => {
    writeStandard(
      fd,
      bytesOf(
        data,
        rest.find((each) => typeof each === "string"),
      ),
    );
    const done = rest.find((each) => typeof each === "function");
    if (done) nextTick(done as () => void);
    return true;
  };
  const stream = Object.assign(new EventEmitter(), {
    fd,
    writable: true,
    write,
    end(data?: unknown, ...rest: unknown[]): void {
      write(...((typeof data === "function" ? ["", data] : [data ?? "", ...rest]) as [unknown]));
      nextTick(() => stream.emit("finish"));
    },
  });
  return stream;
}
