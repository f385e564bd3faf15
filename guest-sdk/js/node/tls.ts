// `node:tls`, for clients. The host secures a connection in place, and verifies the server.

import * as host from "wasmcron:handler/tls@0.1.0";

import { coded, lacking, payloadOf, unsupported } from "../runtime/errors.js";
import { nextTick } from "../runtime/loop.js";
import { bytesOf } from "./buffer.js";
import { type Certificate, checkServerIdentity, describe } from "./net/certificates.js";
import type { Connection } from "./net/connection.js";
import { callable, normalize, type Options as SocketOptions, Socket, start } from "./net/socket.js";
import process from "./process.js";

type Pem = string | Uint8Array | { pem: string | Uint8Array };

interface ContextOptions {
  ca?: Pem | Pem[];
  cert?: Pem | Pem[];
  key?: Pem | Pem[];
  minVersion?: string;
  maxVersion?: string;
  secureProtocol?: string;
  pfx?: unknown;
  crl?: unknown;
}

export interface Options extends SocketOptions, ContextOptions {
  socket?: Socket;
  servername?: string;
  secureContext?: SecureContext;
  rejectUnauthorized?: boolean;
  checkServerIdentity?: (host: string, certificate: Certificate) => Error | undefined;
  ALPNProtocols?: string[];
  isServer?: boolean;
}

/** Node's code for each kind of failure that the host knows. */
const CODES: Record<string, string> = {
  "unknown-authority": "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
  "wrong-name": "ERR_TLS_CERT_ALTNAME_INVALID",
  expired: "CERT_HAS_EXPIRED",
  "not-yet-valid": "CERT_NOT_YET_VALID",
  certificate: "CERT_REJECTED",
  protocol: "EPROTO",
  connection: "ECONNRESET",
};

class SecureContext {
  /** As the host takes them. It offers only ciphers that are safe, so a choice among them is not passed on. */
  readonly settings: [string, string][] = [];

  constructor(options: ContextOptions = {}) {
    if (options.pfx) throw unsupported("TLS with `pfx`", "give `cert` and `key` in PEM");
    if (options.crl) throw unsupported("TLS with `crl`", "leave it out");
    for (const name of ["ca", "cert", "key"] as const) {
      const texts = [options[name] || []]
        .flat()
        .map((pem) => bytesOf((pem as { pem?: unknown }).pem ?? pem).toString());
      if (texts.length > 0) this.settings.push([name, texts.join("\n")]);
    }
    if (options.minVersion === "TLSv1.3") this.settings.push(["min-version", "1.3"]);
    const most = options.secureProtocol?.startsWith("TLSv1_2") ? "TLSv1.2" : options.maxVersion;
    if (most) this.settings.push(["max-version", most.replace("TLSv", "")]);
  }
}

const isPlain = (stream: unknown): stream is Socket => stream instanceof Socket && !(stream instanceof TLSSocket);

class TLSSocket extends Socket {
  readonly encrypted = true;
  authorized = false;
  authorizationError: string | null = null;
  alpnProtocol: string | false | null = null;
  servername: string | false = false;
  /** got wraps a stream of another kind as it loads, only to look here. Such a socket never opens. */
  readonly _handle = { _parentWrap: {} };
  #options: Options;
  #context: SecureContext;
  #plain?: Socket;

  constructor(plain?: Socket, options: Options = {}) {
    super(options);
    if (options.isServer) throw unsupported("a TLS server", "a job cannot accept connections");
    [this.#options, this.#context, this.#plain] = [options, options.secureContext ?? new SecureContext(options), plain];
    if (!isPlain(plain)) return;
    [this.connecting, this._host] = [true, plain._host];
    plain
      .on("error", (error) => this.destroy(error))
      .on("close", () => this.destroy())
      .on("finish", () => this.end());
    const takeOver = (): unknown => this.destroyed || plain.destroyed || this.adopt(plain.release());
    if (plain.pending) plain.once("connect", takeOver);
    else nextTick(takeOver);
  }

  getProtocol(): string | null {
    return this.#agreed("version") ?? null;
  }

  getCipher(): object {
    return { name: this.#agreed("cipher"), standardName: this.#agreed("cipher"), version: this.getProtocol() };
  }

  getPeerCertificate(detailed = false): Certificate {
    const chain = (this.pending ? [] : host.peerCertificates(this.localPort!))
      .slice(0, detailed ? undefined : 1)
      .map(describe);
    chain.forEach((certificate, at) => chain[at + 1] && (certificate.issuerCertificate = chain[at + 1]));
    return chain[0] ?? {};
  }

  /** No session is kept for resuming. */
  getSession(): undefined {}

  isSessionReused(): boolean {
    return false;
  }

  /** Node needs this call after `new TLSSocket(socket)`, and mysql2 makes it. Here the handshake starts by itself. */
  _start(): void {}

  protected override connected(connection: Connection): void {
    const options = this.#options;
    const name = options.servername || options.host || this._host || "localhost";
    const verifies = options.rejectUnauthorized ?? process.env.NODE_TLS_REJECT_UNAUTHORIZED !== "0";
    const check = options.checkServerIdentity === checkServerIdentity ? undefined : options.checkServerIdentity;
    const verify = verifies === false ? "none" : check ? "chain" : "full";
    const protocols = (options.ALPNProtocols ?? []).map((protocol): [string, string] => ["alpn", protocol]);
    try {
      host.start(connection.local.port, name, [["verify", verify], ...this.#context.settings, ...protocols]);
    } catch (thrown) {
      return void this.destroy(coded("ERR_TLS_INVALID_CONTEXT", payloadOf(thrown)));
    }

    const proceed = (): void => {
      try {
        if (!host.finish(connection.local.port)) return connection.output.whenReady(proceed);
      } catch (thrown) {
        const [kind, message] = payloadOf<[string, string]>(thrown);
        return void this.destroy(coded(CODES[kind] ?? "EPROTO", message));
      }
      const mismatch = verify === "chain" && check!(name, this.getPeerCertificate(true));
      if (mismatch) return void this.destroy(mismatch);
      this.authorized = verify !== "none";
      this.authorizationError = this.authorized ? null : "UNABLE_TO_VERIFY_LEAF_SIGNATURE";
      this.alpnProtocol = this.#agreed("alpn") ?? false;
      this.servername = options.servername || false;
      this.open();
      this.emit("secureConnect");
      this.emit("secure");
    };
    connection.output.whenReady(proceed);
    if (!this.#plain) for (const event of ["connect", "ready"]) this.emit(event);
  }

  override _destroy(error: Error | null, done: (error?: Error | null) => void): void {
    this.#plain?.destroy();
    super._destroy(error, done);
  }

  #agreed(what: "version" | "cipher" | "alpn"): string | undefined {
    return this.pending ? undefined : host.agreed(this.localPort!, what);
  }
}

function connect(...args: unknown[]): TLSSocket {
  const [options, listener] = normalize<Options>(args);
  if (options.socket && !isPlain(options.socket))
    throw unsupported("TLS over another stream", "give it a `net.Socket`");
  const socket = new TLSSocket(options.socket, options);
  if (listener) socket.once("secureConnect", listener);
  return options.socket ? socket : start(socket, options);
}

const authorities = (): string[] => host.authorities().match(/-----BEGIN[^]+?-----END CERTIFICATE-----/g) ?? [];

export default {
  TLSSocket: callable(TLSSocket),
  SecureContext,
  DEFAULT_MIN_VERSION: "TLSv1.2",
  DEFAULT_MAX_VERSION: "TLSv1.3",
  connect,
  checkServerIdentity,
  createSecureContext: (options?: ContextOptions): SecureContext => new SecureContext(options),
  getCACertificates: authorities,
  get rootCertificates(): string[] {
    return authorities();
  },
  ...lacking("tls", "Server createServer", "a job cannot accept connections"),
};
