// The part of S3 that the cases use, in path style. It checks signatures and checksums as S3 does.

import { createHash, createHmac } from "node:crypto";
import { crc32 } from "node:zlib";

const SECRET = "dummy-secret";
const MODIFIED = new Date("2026-01-02T03:04:05Z");

const buckets = new Map();
const uploads = new Map();

const hash = (name, data) => createHash(name).update(data).digest("hex");
const escape = (text) => String(text).replace(/[<>&"]/g, (c) => `&#${c.charCodeAt(0)};`);
const encode = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (c) => `%${c.charCodeAt(0).toString(16).toUpperCase()}`);

/** An array repeats its element's tag. */
function xml(value) {
  if (typeof value !== "object") return escape(value);
  const tags = Object.entries(value).flatMap(([tag, each]) => [each ?? []].flat().map((one) => [tag, one]));
  return tags.map(([tag, one]) => `<${tag}>${xml(one)}</${tag}>`).join("");
}

function isSigned({ method, url, headers }, query) {
  const header = /Credential=[^/]+\/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)/.exec(
    headers.authorization ?? "",
  );
  const presigned = ["Credential", "SignedHeaders", "Signature"].map((name) => query.get(`X-Amz-${name}`) ?? "");
  const [scope, signed, signature] = header?.slice(1) ?? presigned.with(0, presigned[0].replace(/^[^/]+\//, ""));
  const pairs = [...query].filter(([name]) => name !== "X-Amz-Signature").map((pair) => pair.map(encode));
  const canonical = [
    method,
    url.split("?")[0],
    pairs
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map((pair) => pair.join("="))
      .join("&"),
    signed
      .split(";")
      .map((name) => `${name}:${headers[name]}\n`)
      .join(""),
    signed,
    headers["x-amz-content-sha256"] ?? "UNSIGNED-PAYLOAD",
  ];
  const date = headers["x-amz-date"] ?? query.get("X-Amz-Date");
  const parts = [
    ...scope.split("/"),
    ["AWS4-HMAC-SHA256", date, scope, hash("sha256", canonical.join("\n"))].join("\n"),
  ];
  const expected = parts.reduce((key, part) => createHmac("sha256", key).update(part).digest(), `AWS4${SECRET}`);
  return expected.toString("hex") === signature;
}

/** The content, or nothing if it does not match its checksums. */
function content({ headers, body }) {
  let [data, sum] = [body, headers["x-amz-checksum-crc32"]];
  if (headers["x-amz-content-sha256"]?.startsWith("STREAMING")) {
    const chunks = [];
    let at = 0;
    for (let size; (size = parseInt(body.toString("latin1", at, at + 16), 16)) > 0; at += size + 2) {
      at = body.indexOf("\r\n", at) + 2;
      chunks.push(body.subarray(at, at + size));
    }
    [data, sum] = [Buffer.concat(chunks), /x-amz-checksum-crc32:(\S+)/.exec(body.toString("latin1", at))?.[1]];
  }
  const sha256 = /^[0-9a-f]{64}$/.exec(headers["x-amz-content-sha256"])?.[0];
  if (sha256 && sha256 !== hash("sha256", data)) return undefined;
  return sum && Buffer.from(sum, "base64").readUInt32BE() !== crc32(data) ? undefined : data;
}

function list(name, objects, query) {
  const [prefix, delimiter] = [query.get("prefix") ?? "", query.get("delimiter")];
  const folder = (key) =>
    delimiter && key.includes(delimiter, prefix.length) && key.slice(0, key.indexOf(delimiter, prefix.length) + 1);
  const all = [
    ...new Set([...objects.keys()].filter((key) => key.startsWith(prefix)).map((key) => folder(key) || key)),
  ].sort();
  const [start, most] = [Number(query.get("continuation-token") ?? 0), Number(query.get("max-keys") ?? 1000)];
  const [page, more] = [all.slice(start, start + most), start + most < all.length];
  const spell = query.get("encoding-type") === "url" ? encode : String;
  const describe = (key, { data, etag }) => ({
    Key: spell(key),
    LastModified: MODIFIED.toISOString(),
    ETag: etag,
    Size: data.length,
  });
  return {
    Name: name,
    Prefix: spell(prefix),
    EncodingType: query.get("encoding-type"),
    KeyCount: page.length,
    IsTruncated: more,
    NextContinuationToken: more ? start + most : null,
    Contents: page.filter((key) => !folder(key)).map((key) => describe(key, objects.get(key))),
    CommonPrefixes: page.filter(folder).map((key) => ({ Prefix: spell(key) })),
  };
}

export function s3(request, response) {
  const { method, headers } = request;
  const [path, search] = request.url.split("?");
  const query = new URLSearchParams(search);
  const [name, key] = /^\/([^/]*)\/?(.*)$/s.exec(decodeURIComponent(path)).slice(1);
  const reply = (status, document) => {
    response.writeHead(status, { "content-type": "application/xml" });
    response.end(`<?xml version="1.0" encoding="UTF-8"?>\n${xml(document)}`);
  };
  const refuse = (status, Code, Message) => reply(status, { Error: { Code, Message } });

  if (!isSigned(request, query)) return refuse(403, "SignatureDoesNotMatch", "The request signature does not match.");
  const data = content(request);
  if (!data) return refuse(400, "BadDigest", "The checksum does not match the content.");
  if (method === "PUT" && !key) buckets.set(name, buckets.get(name) ?? new Map());
  const objects = buckets.get(name);
  if (!objects) return refuse(404, "NoSuchBucket", "The specified bucket does not exist");
  if (!key) return method === "GET" ? reply(200, { ListBucketResult: list(name, objects, query) }) : response.end();

  const kept = Object.entries(headers).filter(
    ([header]) => header === "content-type" || header.startsWith("x-amz-meta-"),
  );
  const object = { data, etag: `"${hash("md5", data)}"`, headers: Object.fromEntries(kept) };
  if (query.has("uploads")) {
    const id = String(uploads.size);
    uploads.set(id, { ...object, parts: [] });
    return reply(200, { InitiateMultipartUploadResult: { Bucket: name, Key: key, UploadId: id } });
  }
  const upload = uploads.get(query.get("uploadId"));
  if (upload && method === "POST") {
    const whole = Buffer.concat(upload.parts);
    const etag = `"${hash("md5", whole)}-${upload.parts.length}"`;
    objects.set(key, { ...upload, data: whole, etag });
    return reply(200, { CompleteMultipartUploadResult: { Bucket: name, Key: key, ETag: etag } });
  }
  if (method === "PUT") {
    if (upload) upload.parts[query.get("partNumber") - 1] = data;
    else objects.set(key, object);
    return response.writeHead(200, { etag: object.etag }).end();
  }
  if (method === "DELETE") {
    if (!upload) objects.delete(key);
    return response.writeHead(204).end();
  }
  const found = objects.get(key);
  if (!found) return refuse(404, "NoSuchKey", "The specified key does not exist.");
  const range = /^bytes=(\d+)-(\d*)$/.exec(headers.range ?? "");
  const part = range ? found.data.subarray(Number(range[1]), range[2] ? Number(range[2]) + 1 : undefined) : found.data;
  const facts = { etag: found.etag, "last-modified": MODIFIED.toUTCString(), "content-length": part.length };
  response.writeHead(range ? 206 : 200, { ...found.headers, ...facts }).end(part);
}
