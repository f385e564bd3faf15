// What the engine's web APIs lack, or get wrong, beside Node's.

// It mends `AbortSignal.any` and `throwIfAborted`
import "@bytecodealliance/jco-std/wasi/0.2.x/node/24.x.x/abort-globals";

import { wrongType } from "./errors.js";
import { guarded } from "./loop.js";
import { setTimeout } from "./timers.js";

/** As the language defines its own members: they can be replaced, and loops skip them. */
export function define(target: object, members: object): void {
  for (const key of Reflect.ownKeys(members)) {
    Object.defineProperty(target, key, { ...Object.getOwnPropertyDescriptor(members, key), enumerable: false });
  }
}

// Packages tell these apart by their tag.
for (const kind of [
  URL,
  URLSearchParams,
  Headers,
  FormData,
  File,
  AbortSignal,
  AbortController,
  EventTarget,
  Event,
  WritableStream,
]) {
  Object.defineProperty(kind.prototype, Symbol.toStringTag, { value: kind.name, configurable: true });
}

define(URL, {
  parse(address: string, base?: string): URL | null {
    try {
      return base === undefined ? new URL(address) : new URL(address, base);
    } catch {
      return null;
    }
  },
  canParse: (address: string, base?: string): boolean => URL.parse(address, base) !== null,
});

define(AbortSignal, {
  timeout(delay: number): AbortSignal {
    const controller = new AbortController();
    setTimeout(
      () => controller.abort(new DOMException("The operation was aborted due to timeout", "TimeoutError")),
      delay,
    );
    return controller.signal;
  },
  any(signals: Iterable<AbortSignal>): AbortSignal {
    const controller = new AbortController();
    for (const signal of signals) {
      if (signal.aborted) controller.abort(signal.reason);
      else signal.addEventListener("abort", () => controller.abort(signal.reason));
    }
    return controller.signal;
  },
});

const { abort } = AbortController.prototype;
define(AbortController.prototype, {
  abort(this: AbortController, reason: unknown = new DOMException("This operation was aborted", "AbortError")): void {
    if (!this.signal.aborted) abort.call(this, reason);
  },
});

async function* values<T>(this: ReadableStream<T>, options?: { preventCancel?: boolean }): AsyncGenerator<T> {
  const reader = this.getReader();
  try {
    for (let next; !(next = await reader.read()).done;) yield next.value;
  } finally {
    if (!options?.preventCancel) await reader.cancel().catch(() => {});
    reader.releaseLock();
  }
}
define(ReadableStream.prototype, { values, [Symbol.asyncIterator]: values });

define(ReadableStream, {
  from<T>(source: Iterable<T> | AsyncIterable<T>): ReadableStream<T> {
    const items = (async function* () {
      yield* source;
    })();
    const pull = async (controller: ReadableStreamDefaultController<T>): Promise<void> => {
      const { done, value } = await items.next();
      if (done) controller.close();
      else controller.enqueue(value);
    };
    return new ReadableStream<T>({ pull, cancel: async () => void (await items.return()) }, { highWaterMark: 0 });
  },
});

const READERS = ["arrayBuffer", "blob", "formData", "json", "text"] as const;

async function bytes(this: Body): Promise<Uint8Array> {
  return new Uint8Array(await this.arrayBuffer());
}

define(Response.prototype, {
  bytes,
  /** The engine cannot replace a response's body, so this one hands its reads to a twin from now on. */
  clone(this: Response): Response {
    if (this.bodyUsed) throw new TypeError("Response.clone: Body has already been consumed.");
    const { status, statusText, url, redirected, type } = this;
    const [twin, copy] = (this.body?.tee() ?? [null, null]).map(
      (body) => new Response(body, { status, statusText, headers: [...this.headers] }),
    ) as [Response, Response];
    for (const name of READERS) define(this, { [name]: () => twin[name]() });
    for (const name of ["body", "bodyUsed"] as const)
      Object.defineProperty(this, name, { get: () => twin[name], configurable: true });
    define(copy, { url, redirected, type });
    return copy;
  },
});

const EngineRequest = globalThis.Request;

/** The engine's forgets `redirect`. */
class Request extends EngineRequest {
  constructor(input: RequestInfo | URL, init?: RequestInit) {
    super(input, init);
    define(this, { redirect: init?.redirect ?? (input instanceof EngineRequest ? input.redirect : "follow") });
  }

  override clone(): Request {
    const copy = Object.setPrototypeOf(super.clone(), Request.prototype);
    define(copy, { redirect: this.redirect });
    return copy;
  }
}
define(Request.prototype, { bytes });

class TextDecoderStream {
  readonly readable: ReadableStream<string>;
  readonly writable: WritableStream<BufferSource>;

  constructor(encoding = "utf-8", options: TextDecoderOptions = {}) {
    const decoder = new TextDecoder(encoding, options);
    const pass = (text: string, to: TransformStreamDefaultController<string>): void => void (text && to.enqueue(text));
    ({ readable: this.readable, writable: this.writable } = new TransformStream<BufferSource, string>({
      transform: (piece, to) => pass(decoder.decode(piece, { stream: true }), to),
      flush: (to) => pass(decoder.decode(), to),
    }));
  }
}

class TextEncoderStream {
  readonly readable: ReadableStream<Uint8Array>;
  readonly writable: WritableStream<string>;

  constructor() {
    const pass = (text: string, to: TransformStreamDefaultController): void =>
      void (text && to.enqueue(new TextEncoder().encode(text)));
    // The first half of a surrogate pair waits for the second.
    let held = "";
    ({ readable: this.readable, writable: this.writable } = new TransformStream<string, Uint8Array>({
      transform(piece, to) {
        const text = held + piece;
        held = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
        pass(text.slice(0, text.length - held.length), to);
      },
      flush: (to) => pass(held, to),
    }));
  }
}

const engineQueueMicrotask = globalThis.queueMicrotask;

define(globalThis, {
  Request,
  TextDecoderStream,
  TextEncoderStream,
  queueMicrotask(callback: () => void): void {
    if (typeof callback !== "function") throw wrongType("callback", "of type function");
    engineQueueMicrotask(() => guarded(callback));
  },
});
