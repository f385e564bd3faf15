// `fetch` as Node has it. The engine's own follows no redirect, decodes no body, and does not say why it failed.

import { STATUS_CODES } from "unenv/node/internal/http/constants";

import { Buffer } from "../node/buffer.js";
import { Codec, type Format } from "./codec.js";
import { unsupported } from "./errors.js";
import { type Exchange, HostExchange, type ResponseHead } from "./exchange.js";

const MAX_REDIRECTS = 20;
const MAX_CODINGS = 5;
/** A short body is read though nobody asks for it, which frees its connection. */
const READ_AHEAD = { highWaterMark: 65536, size: (bytes: Uint8Array) => bytes.length };
const REDIRECTS = [301, 302, 303, 307, 308];
const BODILESS = [101, 204, 205, 304];
const BODY_HEADERS = ["content-encoding", "content-language", "content-location", "content-type", "content-length"];
const CREDENTIALS = ["authorization", "proxy-authorization", "cookie"];
const USUAL_HEADERS = { accept: "*/*", "accept-language": "*", "sec-fetch-mode": "cors", "user-agent": "node" };
const DECODERS: Record<string, Format> = { gzip: "gunzip", "x-gzip": "gunzip", deflate: "inflate", br: "unbrotli" };

const engineFetch = globalThis.fetch;

interface Call {
  url: URL;
  method: string;
  headers: Headers;
  body: Uint8Array | AsyncIterable<Uint8Array | string> | null;
  signal?: AbortSignal | null;
}

export async function fetch(input: RequestInfo | URL, init?: RequestInit | null): Promise<Response> {
  const request = input instanceof Request ? input : undefined;
  const call = await prepare(request?.url ?? String(input), request, init ?? {});
  if (/^(data|blob):$/.test(call.url.protocol)) return engineFetch(call.url.href);
  const mode = init?.redirect ?? request?.redirect ?? "follow";
  try {
    for (let redirects = 0; ; redirects++) {
      const response = await send(call);
      if (REDIRECTS.includes(response.status) && mode === "error") {
        await response.body?.cancel();
        throw new Error("unexpected redirect");
      }
      const location = REDIRECTS.includes(response.status) && mode === "follow" && response.headers.get("location");
      if (!location) {
        const facts = { url: call.url.href.split("#")[0], redirected: redirects > 0, type: "basic" };
        return Object.entries(facts).reduce(
          (it, [name, value]) => Object.defineProperty(it, name, { value }),
          response,
        );
      }
      await response.body?.cancel();
      if (redirects === MAX_REDIRECTS) throw new Error("redirect count exceeded");
      follow(call, response.status, new URL(Buffer.from(location, "latin1").toString(), call.url));
    }
  } catch (cause) {
    throw call.signal?.aborted ? call.signal.reason : new TypeError("fetch failed", { cause });
  }
}

async function prepare(address: string, request: Request | undefined, init: RequestInit): Promise<Call> {
  if (!URL.canParse(address)) throw new TypeError(`Failed to parse URL from ${address}`);
  const url = new URL(address);
  if (url.username || url.password)
    throw new TypeError("Request cannot be constructed from a URL that includes credentials");
  if ((init as { dispatcher?: unknown }).dispatcher)
    throw unsupported("fetch's dispatcher", "the host makes the connections");
  if (init.integrity) throw unsupported("fetch's integrity", "compare the body's hash yourself");

  const method = (init.method ?? request?.method ?? "GET").replace(/^(get|head|post|put|delete|options)$/i, (known) =>
    known.toUpperCase(),
  );
  const headers = new Headers([...new Headers(init.headers ?? request?.headers ?? [])]);
  const body = await bodyOf(init.body ?? (request?.body ? await request.arrayBuffer() : null), headers);
  if (body && /^(GET|HEAD)$/.test(method)) throw new TypeError("Request with GET/HEAD method cannot have body.");

  const codings = headers.has("range") ? "identity" : url.protocol === "https:" ? "br, gzip, deflate" : "gzip, deflate";
  for (const [name, value] of Object.entries({ ...USUAL_HEADERS, "accept-encoding": codings })) {
    if (!headers.has(name)) headers.set(name, value);
  }
  if (body instanceof Uint8Array) headers.set("content-length", String(body.length));
  else if (!body && /^(POST|PUT|PATCH)$/.test(method)) headers.set("content-length", "0");
  return { url, method, headers, body, signal: init.signal ?? request?.signal };
}

/** Also sets the type that the body implies. */
async function bodyOf(given: unknown, headers: Headers): Promise<Call["body"]> {
  if (given === null) return null;
  if (given instanceof ArrayBuffer) return new Uint8Array(given.slice(0));
  if (ArrayBuffer.isView(given)) return new Uint8Array(given.buffer, given.byteOffset, given.byteLength).slice();
  if (Symbol.asyncIterator in Object(given)) return given as AsyncIterable<Uint8Array>;

  const encoded = given instanceof Blob || given instanceof FormData ? new Response(given) : undefined;
  const textType = given instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
  const type = encoded ? encoded.headers.get("content-type") : `${textType};charset=UTF-8`;
  if (type && !headers.has("content-type")) headers.set("content-type", type);
  return encoded ? new Uint8Array(await encoded.arrayBuffer()) : Buffer.from(String(given));
}

function follow(call: Call, status: number, url: URL): void {
  if (status === 303 ? !/^(GET|HEAD)$/.test(call.method) : status < 303 && call.method === "POST") {
    [call.method, call.body] = ["GET", null];
    for (const name of BODY_HEADERS) call.headers.delete(name);
  }
  if (call.body && !(call.body instanceof Uint8Array)) throw new Error("a streamed body cannot be sent again");
  if (url.origin !== call.url.origin) for (const name of CREDENTIALS) call.headers.delete(name);
  call.url = url;
}

function send({ url, method, headers, body, signal }: Call): Promise<Response> {
  if (!/^https?:$/.test(url.protocol)) throw new Error("URL scheme must be a HTTP(S) scheme");
  signal?.throwIfAborted();
  const target = { secure: url.protocol === "https:", authority: url.host, path: url.pathname + url.search };

  return new Promise((resolve, reject) => {
    let controller: ReadableStreamDefaultController<Uint8Array> | undefined;
    const codecs: Codec[] = [];
    const close = (): void => {
      exchange.close();
      for (const codec of codecs) codec.close();
      signal?.removeEventListener("abort", abort);
    };
    const fail = (error: unknown): void => {
      close();
      reject(error);
      controller?.error(error);
    };
    const abort = (): void => fail(signal?.reason);

    const respond = ({ status, headers }: ResponseHead): Response => {
      const init = {
        status,
        statusText: (STATUS_CODES as Record<number, string>)[status] ?? "",
        headers: new Headers(headers),
      };
      if (method === "HEAD" || BODILESS.includes(status)) {
        close();
        return new Response(null, init);
      }
      const formats = (init.headers.get("content-encoding") ?? "")
        .split(",")
        .map((name) => DECODERS[name.trim().toLowerCase()]);
      const known = formats.length <= MAX_CODINGS && formats.every((format) => format !== undefined) ? formats : [];
      const pieces = known.reduceRight((inner, format) => decode(inner, format, codecs), download(exchange));
      const pull = async (): Promise<void> => {
        const { done, value } = await pieces.next();
        if (!done) return controller?.enqueue(value);
        close();
        controller?.close();
      };
      const source: UnderlyingDefaultSource<Uint8Array> = {
        start: (given) => (controller = given),
        pull: () => pull().catch((cause) => fail(new TypeError("terminated", { cause }))),
        cancel: close,
      };
      return new Response(new ReadableStream(source, READ_AHEAD), init);
    };

    const exchange = new HostExchange(
      { ...target, method, headers: [...headers], hasBody: body !== null },
      (error, head) => {
        try {
          if (head) resolve(respond(head));
          else fail(error);
        } catch (thrown) {
          fail(thrown);
        }
      },
    );
    signal?.addEventListener("abort", abort);
    if (body) upload(exchange, body instanceof Uint8Array ? [body] : body).catch(fail);
  });
}

async function upload(exchange: Exchange, body: Uint8Array[] | AsyncIterable<Uint8Array | string>): Promise<void> {
  for await (const piece of body) {
    await new Promise((done) => exchange.write(typeof piece === "string" ? Buffer.from(piece) : piece, done));
  }
  await new Promise<void>((done, fail) => exchange.end((error) => (error ? fail(error) : done())));
}

async function* download(exchange: Exchange): AsyncGenerator<Uint8Array> {
  const read = (): Promise<Uint8Array | undefined> =>
    new Promise((done, fail) => exchange.read((error, bytes) => (error ? fail(error) : done(bytes))));
  for (let bytes; (bytes = await read());) yield bytes;
}

async function* decode(pieces: AsyncGenerator<Uint8Array>, format: Format, open: Codec[]): AsyncGenerator<Uint8Array> {
  let codec: Codec | undefined;
  for await (const piece of pieces) {
    // Some servers leave out zlib's header, whose first byte names the method 8.
    if (!codec) open.push((codec = new Codec(format === "inflate" && (piece[0]! & 15) !== 8 ? "inflate-raw" : format)));
    yield* codec.run(piece);
  }
}
