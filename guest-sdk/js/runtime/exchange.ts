// One HTTP request and its response, over `wasi:http`. Both `fetch` and `node:http` are built on it.

import { handle } from "wasi:http/outgoing-handler@0.2.0";
import * as http from "wasi:http/types@0.2.0";
import type { IoError } from "wasi:io/streams@0.2.0";

import { Buffer } from "../node/buffer.js";
import { coded, payloadOf, systemError } from "./errors.js";
import { queueTask, whenReady } from "./loop.js";
import { Input, type OnDone, type OnRead, Output } from "./streams.js";

export type HeaderList = [name: string, value: string][];

export interface RequestHead {
  method: string;
  secure: boolean;
  authority: string;
  path: string;
  headers: HeaderList;
  hasBody: boolean;
}

export interface ResponseHead {
  status: number;
  statusText?: string;
  headers: HeaderList;
}

export type OnHead = (error: Error | null, head?: ResponseHead) => void;

export interface Exchange {
  write(bytes: Uint8Array, done: OnDone): void;
  /** Ends the request's body. */
  end(done: OnDone): void;
  /** Reads the response's body, once its head has come. */
  read(done: OnRead): void;
  /** Nothing is called back afterwards. */
  close(): void;
}

/** The host lets so many be open. More wait here, where they hold none of the attempt's resources. */
const MAX_UNANSWERED = 128;

/** Node's code and system call for each of WASI's. */
const FAILURES: Record<string, [code: string, syscall: string]> = {
  "DNS-error": ["ENOTFOUND", "getaddrinfo"],
  "DNS-timeout": ["EAI_AGAIN", "getaddrinfo"],
  "connection-refused": ["ECONNREFUSED", "connect"],
  "connection-timeout": ["ETIMEDOUT", "connect"],
  "destination-unavailable": ["EHOSTUNREACH", "connect"],
  "destination-IP-prohibited": ["EACCES", "connect"],
  "HTTP-request-denied": ["EACCES", "connect"],
  "connection-terminated": ["ECONNRESET", "read"],
  "connection-read-timeout": ["ETIMEDOUT", "read"],
  "HTTP-response-timeout": ["ETIMEDOUT", "read"],
  "TLS-certificate-error": ["UNABLE_TO_VERIFY_LEAF_SIGNATURE", "connect"],
};

const queued = new Set<HostExchange>();
let unanswered = 0;

export class HostExchange implements Exchange {
  #request: RequestHead;
  #onHead: OnHead;
  #state: "queued" | "sent" | "answered" | "closed" = "queued";
  /** A write or an end that came while the request was queued. */
  #deferred?: () => void;
  #upload?: { body: http.OutgoingBody; output: Output };
  #pending?: { future: http.FutureIncomingResponse; cancel: () => void };
  #download?: { body: http.IncomingBody; input: Input };

  constructor(request: RequestHead, onHead: OnHead) {
    [this.#request, this.#onHead] = [request, onHead];
    if (unanswered < MAX_UNANSWERED) this.#send();
    else queued.add(this);
  }

  write(bytes: Uint8Array, done: OnDone): void {
    if (this.#state === "queued") this.#deferred = () => this.write(bytes, done);
    // A write fails when the connection has, and the response then tells why.
    else if (this.#upload) this.#upload.output.write(bytes, () => done());
    else done();
  }

  end(done: OnDone): void {
    if (this.#state === "queued") return void (this.#deferred = () => this.end(done));
    const upload = this.#upload;
    this.#upload = undefined;
    upload?.output.close();
    try {
      if (upload) http.OutgoingBody.finish(upload.body, undefined);
    } catch (thrown) {
      payloadOf(thrown);
      // A server may answer before it has read the body.
      if (this.#state === "sent" && !this.#hasAnswer()) {
        return done(coded("ERR_HTTP_CONTENT_LENGTH_MISMATCH", "the request's body does not have its Content-Length"));
      }
    }
    done();
  }

  read(done: OnRead): void {
    this.#download?.input.read(done);
  }

  close(): void {
    queued.delete(this);
    this.#leave("closed");
    this.#upload?.output.close();
    this.#upload?.body[Symbol.dispose]();
    this.#download?.input.close();
    this.#download?.body[Symbol.dispose]();
    this.#upload = this.#download = undefined;
  }

  #send(): void {
    this.#state = "sent";
    unanswered++;
    try {
      const request = outgoing(this.#request);
      const body = this.#request.hasBody && request.body();
      if (body) this.#upload = { body, output: new Output(body.write(), (cause) => this.#explain(cause)) };
      const future = handle(request, undefined);
      this.#pending = {
        future,
        cancel: whenReady(
          () => future.subscribe(),
          () => this.#receive(future),
        ),
      };
    } catch (thrown) {
      const error = thrown instanceof TypeError ? thrown : this.#failure(payloadOf(thrown));
      queueTask(() => this.#state === "sent" && this.#fail(error));
    }
    this.#deferred?.();
  }

  #hasAnswer(): boolean {
    const pollable = this.#pending?.future.subscribe();
    const isReady = pollable?.ready() ?? true;
    pollable?.[Symbol.dispose]();
    return isReady;
  }

  #receive(future: http.FutureIncomingResponse): void {
    const result = future.get().val;
    if (result.tag === "err") return this.#fail(this.#failure(result.val));
    const response = result.val;
    const [status, fields, body] = [response.status(), response.headers(), response.consume()];
    const headers: HeaderList = fields.entries().map(([name, value]) => [name, Buffer.from(value).toString("latin1")]);
    fields[Symbol.dispose]();
    response[Symbol.dispose]();
    this.#download = { body, input: new Input(body.stream(), (cause) => this.#explain(cause)) };
    this.#leave("answered");
    this.#onHead(null, { status, headers });
  }

  #fail(error: Error): void {
    this.close();
    this.#onHead(error);
  }

  /** Stops waiting for the response's head, and lets the next request go. */
  #leave(state: "answered" | "closed"): void {
    this.#pending?.cancel();
    this.#pending?.future[Symbol.dispose]();
    this.#pending = undefined;
    const wasSent = this.#state === "sent";
    this.#state = state;
    if (!wasSent) return;
    unanswered--;
    const [next] = queued;
    if (next && queued.delete(next)) next.#send();
  }

  #explain(cause?: IoError): Error {
    return this.#failure((cause && http.httpErrorCode(cause)) ?? { tag: "connection-terminated" });
  }

  #failure({ tag, val }: http.ErrorCode): Error {
    const { secure, authority } = this.#request;
    const [code, syscall] = FAILURES[tag] ?? ["EPROTO", "read"];
    const fix = `; put "${secure ? "https" : "http"}://${authority}" in \`allow.http\` in the job file`;
    const more = code === "EACCES" ? fix : code === "EPROTO" ? ` (${typeof val === "string" ? val : tag})` : "";
    return systemError(code, `${syscall} ${code} ${authority}${more}`, { syscall });
  }
}

/** The host sets `Host` and the headers about the connection itself, and refuses them here. */
function outgoing({ method, secure, authority, path, headers }: RequestHead): http.OutgoingRequest {
  const fields = new http.Fields();
  for (const [name, value] of headers) {
    try {
      fields.append(name, Buffer.from(value, "latin1"));
    } catch (thrown) {
      if (payloadOf<{ tag: string }>(thrown).tag === "forbidden") continue;
      fields[Symbol.dispose]();
      throw coded("ERR_INVALID_CHAR", `Invalid character in header content ["${name}"]`, TypeError);
    }
  }
  const request = new http.OutgoingRequest(fields);
  try {
    request.setMethod({ tag: "other", val: method });
    request.setScheme({ tag: secure ? "HTTPS" : "HTTP" });
    request.setAuthority(authority);
    request.setPathWithQuery(path.replace(/[`<>"]/g, encodeURIComponent));
  } catch {
    request[Symbol.dispose]();
    throw coded("ERR_INVALID_URL", `the method, host or path of a request to ${authority} is not valid`, TypeError);
  }
  return request;
}
