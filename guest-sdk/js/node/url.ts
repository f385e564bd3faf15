// `node:url`: unenv's legacy functions, and the engine's `URL`.

import legacy, { Url } from "unenv/node/url";

import { coded } from "../runtime/errors.js";
import path from "./path.js";

type Parsed = Url;

/** unenv's own logs a deprecation at each call. */
function parse(address: string | Parsed, parseQuery?: boolean, slashesDenoteHost?: boolean): Parsed {
  if (typeof address === "object" && address instanceof Url) return address;
  return Reflect.apply(Reflect.get(Url.prototype, "parse"), new Url(), [address, parseQuery, slashesDenoteHost]);
}

export function pathToFileURL(file: string): URL {
  const whole = path.resolve(file) + (/.\/$/.test(file) ? "/" : "");
  return new URL(`file://${whole.replace(/[%\\?#\n\r\t ]/g, encodeURIComponent)}`);
}

export function fileURLToPath(address: string | URL): string {
  const url = new URL(address);
  if (url.protocol !== "file:") throw coded("ERR_INVALID_URL_SCHEME", "The URL must be of scheme file", TypeError);
  if (url.host)
    throw coded("ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty on linux', TypeError);
  if (/%2f/i.test(url.pathname))
    throw coded("ERR_INVALID_FILE_URL_PATH", "File URL path must not include encoded / characters", TypeError);
  return decodeURIComponent(url.pathname);
}

export default {
  ...legacy,
  URL,
  URLSearchParams,
  parse,
  pathToFileURL,
  fileURLToPath,
  domainToASCII: (domain: string): string => URL.parse(`http://${domain}`)?.hostname ?? "",
};
