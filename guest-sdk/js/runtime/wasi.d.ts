// The parts of WASI in `wit/world.wit`, and the host's interfaces that only Node's modules use.
// A function that returns a `result` throws an error whose `payload` is the cause.

declare module "wasi:io/poll@0.2.0" {
  export interface Pollable extends Disposable {
    ready(): boolean;
  }
}

declare module "wasi:io/streams@0.2.0" {
  import type { Pollable } from "wasi:io/poll@0.2.0";
  export interface IoError extends Disposable {
    toDebugString(): string;
  }
  export type StreamError = { tag: "closed" } | { tag: "last-operation-failed"; val: IoError };
  export interface InputStream extends Disposable {
    read(length: bigint): Uint8Array;
    subscribe(): Pollable;
  }
  export interface OutputStream extends Disposable {
    checkWrite(): bigint;
    write(bytes: Uint8Array): void;
    subscribe(): Pollable;
  }
}

declare module "wasi:clocks/monotonic-clock@0.2.0" {
  export function now(): bigint;
  export function subscribeDuration(nanoseconds: bigint): import("wasi:io/poll@0.2.0").Pollable;
}

declare module "wasi:cli/exit@0.2.0" {
  export function exit(status: { tag: "ok" | "err" }): never;
}

declare module "wasi:cli/stdout@0.2.0" {
  export function getStdout(): import("wasi:io/streams@0.2.0").OutputStream;
}

declare module "wasi:cli/stderr@0.2.0" {
  export function getStderr(): import("wasi:io/streams@0.2.0").OutputStream;
}

declare module "wasi:http/types@0.2.0" {
  import type { Pollable } from "wasi:io/poll@0.2.0";
  import type { InputStream, IoError, OutputStream } from "wasi:io/streams@0.2.0";
  export type ErrorCode = { tag: string; val?: unknown };
  type Result<T> = { tag: "ok"; val: T } | { tag: "err"; val: ErrorCode };
  export function httpErrorCode(error: IoError): ErrorCode | undefined;
  export class Fields implements Disposable {
    append(name: string, value: Uint8Array): void;
    entries(): [string, Uint8Array][];
    [Symbol.dispose](): void;
  }
  export class OutgoingRequest implements Disposable {
    constructor(headers: Fields);
    setMethod(method: { tag: "other"; val: string }): void;
    setScheme(scheme: { tag: "HTTP" | "HTTPS" }): void;
    setAuthority(authority: string): void;
    setPathWithQuery(path: string): void;
    body(): OutgoingBody;
    [Symbol.dispose](): void;
  }
  export class OutgoingBody implements Disposable {
    static finish(body: OutgoingBody, trailers: undefined): void;
    write(): OutputStream;
    [Symbol.dispose](): void;
  }
  export interface FutureIncomingResponse extends Disposable {
    subscribe(): Pollable;
    get(): { tag: "ok"; val: Result<IncomingResponse> };
  }
  export interface IncomingResponse extends Disposable {
    status(): number;
    headers(): Fields;
    consume(): IncomingBody;
  }
  export interface IncomingBody extends Disposable {
    stream(): InputStream;
  }
}

declare module "wasi:http/outgoing-handler@0.2.0" {
  import type { FutureIncomingResponse, OutgoingRequest } from "wasi:http/types@0.2.0";
  export function handle(request: OutgoingRequest, options: undefined): FutureIncomingResponse;
}

declare module "wasi:sockets/instance-network@0.2.0" {
  export function instanceNetwork(): object;
}

declare module "wasi:sockets/ip-name-lookup@0.2.0" {
  export interface Addresses extends Disposable {
    resolveNextAddress(): { tag: "ipv4" | "ipv6"; val: number[] } | undefined;
    subscribe(): import("wasi:io/poll@0.2.0").Pollable;
  }
  export function resolveAddresses(network: object, name: string): Addresses;
}

declare module "wasi:sockets/tcp-create-socket@0.2.0" {
  import type { InputStream, OutputStream } from "wasi:io/streams@0.2.0";
  export interface SocketAddress {
    tag: "ipv4" | "ipv6";
    val: { port: number; address: number[]; flowInfo: number; scopeId: number };
  }
  export interface TcpSocket extends Disposable {
    startConnect(network: object, address: SocketAddress): void;
    finishConnect(): [InputStream, OutputStream];
    localAddress(): SocketAddress;
    setKeepAliveEnabled(enabled: boolean): void;
    setKeepAliveIdleTime(nanoseconds: bigint): void;
    subscribe(): import("wasi:io/poll@0.2.0").Pollable;
    shutdown(direction: "send"): void;
  }
  export function createTcpSocket(family: "ipv4" | "ipv6"): TcpSocket;
}

declare module "wasi:filesystem/preopens@0.2.0" {
  export interface Datetime {
    seconds: bigint;
    nanoseconds: number;
  }
  export type NewTimestamp = { tag: "timestamp"; val: Datetime };
  export type PathFlags = { symlinkFollow: boolean };
  export interface Stat {
    type: string;
    linkCount: bigint;
    size: bigint;
    dataAccessTimestamp?: Datetime;
    dataModificationTimestamp?: Datetime;
    statusChangeTimestamp?: Datetime;
  }
  export interface Descriptor extends Disposable {
    setSize(size: bigint): void;
    setTimes(accessed: NewTimestamp, modified: NewTimestamp): void;
    read(length: bigint, offset: bigint): [Uint8Array, boolean];
    write(bytes: Uint8Array, offset: bigint): bigint;
    readDirectory(): Disposable & { readDirectoryEntry(): { type: string; name: string } | undefined };
    sync(): void;
    createDirectoryAt(path: string): void;
    stat(): Stat;
    statAt(flags: PathFlags, path: string): Stat;
    setTimesAt(flags: PathFlags, path: string, accessed: NewTimestamp, modified: NewTimestamp): void;
    linkAt(flags: PathFlags, path: string, other: Descriptor, otherPath: string): void;
    openAt(flags: PathFlags, path: string, how: Record<string, boolean>, access: Record<string, boolean>): Descriptor;
    readlinkAt(path: string): string;
    removeDirectoryAt(path: string): void;
    renameAt(path: string, other: Descriptor, otherPath: string): void;
    symlinkAt(target: string, path: string): void;
    unlinkFileAt(path: string): void;
    metadataHash(): { lower: bigint };
    metadataHashAt(flags: PathFlags, path: string): { lower: bigint };
  }
  export function getDirectories(): [Descriptor, string][];
}

declare module "wasmcron:handler/tls@0.1.0" {
  export function start(port: number, serverName: string, options: [string, string][]): void;
  export function finish(port: number): boolean;
  export function agreed(port: number, what: "version" | "cipher" | "alpn"): string | undefined;
  export function peerCertificates(port: number): Uint8Array[];
  export function authorities(): string;
}

declare module "wasmcron:handler/algorithms@0.1.0" {
  export class Hash implements Disposable {
    static start(algorithm: string): Hash;
    update(data: Uint8Array): void;
    copy(): Hash;
    finish(): Uint8Array;
    [Symbol.dispose](): void;
  }
  export class Codec implements Disposable {
    static start(format: string, level: number, windowBits: number): Codec;
    step(input: Uint8Array, flush: string): [consumed: number, output: Uint8Array, ended: boolean];
    [Symbol.dispose](): void;
  }
  export function digest(algorithm: string, data: Uint8Array): Uint8Array;
  export function pbkdf2(
    algorithm: string,
    password: Uint8Array,
    salt: Uint8Array,
    iterations: number,
    length: number,
  ): Uint8Array;
  export function crc32(data: Uint8Array, previous: number): number;
  export function aes(mode: string, key: Uint8Array, iv: Uint8Array, data: Uint8Array): Uint8Array;
  export function ghash(key: Uint8Array, state: Uint8Array, data: Uint8Array): Uint8Array;
}
