// `node:util`, which is jco's with the checks that it refuses and that packages make.

import util from "@bytecodealliance/jco-std/wasi/0.2.x/node/24.x.x/util";

import { proxies } from "../runtime/proxies.js";

const types = {
  ...util.types,
  isKeyObject: (value: unknown): boolean => Object.prototype.toString.call(value) === "[object KeyObject]",
  isCryptoKey: (value: unknown): boolean => Object.prototype.toString.call(value) === "[object CryptoKey]",
  isProxy: (value: unknown): boolean => proxies.has(value as object),
  isExternal: (): boolean => false,
};

export default { ...util, types, isArray: Array.isArray };
