// `http.IncomingMessage`, as a client gets it.

import { Readable } from "node:stream";

import { STATUS_CODES } from "unenv/node/internal/http/constants";

import type { ResponseHead } from "../../runtime/exchange.js";
import type { ClientRequest } from "./request.js";

/** Of these, Node keeps only the first. */
const SINGLE = new Set(
  `age authorization content-length content-type etag expires from host if-modified-since if-unmodified-since
  last-modified location max-forwards proxy-authorization referer retry-after server user-agent`.split(/\s+/),
);

export class IncomingMessage extends Readable {
  httpVersion = "1.1";
  httpVersionMajor = 1;
  httpVersionMinor = 1;
  url = "";
  method = null;
  complete = false;
  aborted = false;
  statusCode: number;
  statusMessage: string;
  headers: Record<string, string | string[]> = {};
  headersDistinct: Record<string, string[]> = Object.create(null);
  rawHeaders: string[];
  trailers = {};
  rawTrailers = [];

  constructor(
    readonly req: ClientRequest,
    { status, statusText, headers }: ResponseHead,
  ) {
    super();
    this.statusCode = status;
    this.statusMessage = statusText ?? (STATUS_CODES as Record<number, string>)[status] ?? "";
    this.rawHeaders = headers.flat();
    for (const [name, value] of headers) (this.headersDistinct[name.toLowerCase()] ??= []).push(value);
    for (const [name, values] of Object.entries(this.headersDistinct)) {
      this.headers[name] =
        name === "set-cookie" ? values : SINGLE.has(name) ? values[0]! : values.join(name === "cookie" ? "; " : ", ");
    }
  }

  get socket(): ClientRequest["socket"] {
    return this.req.socket;
  }

  get connection(): ClientRequest["socket"] {
    return this.req.socket;
  }

  setTimeout(delay: number, listener?: () => void): this {
    if (listener) this.on("timeout", listener);
    this.req.setTimeout(delay);
    return this;
  }

  override _read(): void {
    this.req.readBody();
  }

  /** As on Node, an error that nobody listens for is not thrown. */
  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    if (!this.complete) {
      this.aborted = true;
      this.emit("aborted");
    }
    this.req.destroy();
    done(this.listenerCount("error") > 0 ? error : null);
  }
}
