// One TCP connection, over `wasi:sockets`.

import type { IoError } from "wasi:io/streams@0.2.0";
import { createTcpSocket, type TcpSocket } from "wasi:sockets/tcp-create-socket@0.2.0";

import { payloadOf, systemError } from "../../runtime/errors.js";
import { whenReady } from "../../runtime/loop.js";
import { Input, Output } from "../../runtime/streams.js";
import { type Address, fromWasi, howToAllow, network, toWasi } from "./addresses.js";

const CODES: Record<string, string> = {
  "access-denied": "EACCES",
  "connection-refused": "ECONNREFUSED",
  "connection-reset": "ECONNRESET",
  "connection-aborted": "ECONNABORTED",
  "remote-unreachable": "EHOSTUNREACH",
  "new-socket-limit": "EMFILE",
  timeout: "ETIMEDOUT",
};

export type Endpoint = Address & { port: number };

export class Connection {
  readonly input: Input;
  readonly output: Output;
  readonly local: Endpoint;

  constructor(
    readonly socket: TcpSocket,
    readonly remote: Endpoint,
  ) {
    const [input, output] = socket.finishConnect();
    this.input = new Input(input, (cause) => broken("read", cause));
    this.output = new Output(output, (cause) => broken("write", cause));
    const { tag, val } = socket.localAddress();
    this.local = { ...fromWasi(tag, val.address), port: val.port };
  }

  /** A peer that has gone is left for the next read to report. */
  adjust(change: (socket: TcpSocket) => void): void {
    try {
      change(this.socket);
    } catch (thrown) {
      payloadOf(thrown);
    }
  }

  close(): void {
    this.input.close();
    this.output.close();
    this.socket[Symbol.dispose]();
  }
}

function broken(syscall: string, cause?: IoError): Error {
  const text = cause?.toDebugString() ?? "Broken pipe";
  const code = /reset/i.test(text)
    ? "ECONNRESET"
    : /broken pipe/i.test(text)
      ? "EPIPE"
      : /timed out/i.test(text)
        ? "ETIMEDOUT"
        : "EPROTO";
  return systemError(code, `${syscall} ${code}${code === "EPROTO" ? ` (${text})` : ""}`, { syscall });
}

/** Tries the host's addresses in turn. Returns a function that gives up. */
export function dial(
  host: string,
  addresses: Address[],
  port: number,
  done: (error: Error | null, connection?: Connection) => void,
): () => void {
  let giveUp = (): void => {};
  const attempt = ([remote, ...others]: Address[]): void => {
    const { address } = remote!;
    let socket: TcpSocket | undefined;
    const fail = (thrown: unknown): void => {
      socket?.[Symbol.dispose]();
      if (others.length > 0) return attempt(others);
      const code = CODES[payloadOf<string>(thrown)] ?? "EINVAL";
      const message = `connect ${code} ${address}:${port}${code === "EACCES" ? howToAllow(host, port) : ""}`;
      done(systemError(code, message, { syscall: "connect", address, port }));
    };
    const finish = (): void => {
      giveUp = () => {};
      let connection: Connection;
      try {
        connection = new Connection(socket!, { ...remote!, port });
      } catch (thrown) {
        return fail(thrown);
      }
      done(null, connection);
    };
    try {
      const target = toWasi(address, port);
      socket = createTcpSocket(target.tag);
      socket.startConnect(network(), target);
    } catch (thrown) {
      return fail(thrown);
    }
    const cancel = whenReady(() => socket!.subscribe(), finish);
    giveUp = () => {
      cancel();
      socket![Symbol.dispose]();
    };
  };
  attempt(addresses);
  return () => giveUp();
}
