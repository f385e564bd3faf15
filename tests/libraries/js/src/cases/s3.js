import { Readable } from "node:stream";

import * as s3 from "@aws-sdk/client-s3";

import { bothWays, failure, pick, steps } from "../outcomes.js";

export default () =>
  bothWays(
    (endpoint, secure) => {
      const client = new s3.S3({ endpoint, forcePathStyle: true });
      const Bucket = `${process.env.SCRATCH}-${secure}`;
      const read = async (Key) => (await client.getObject({ Bucket, Key })).Body.transformToString();
      return steps({
        bucket: async () => (await client.createBucket({ Bucket })).$metadata.httpStatusCode,
        put: async () =>
          (
            await client.putObject({
              Bucket,
              Key: "2026/a & ü.csv",
              Body: "a,b",
              ContentType: "text/csv",
              Metadata: { rows: "1" },
            })
          ).ETag,
        long: async () =>
          (await client.putObject({ Bucket, Key: "2026/long", Body: Buffer.alloc(2_500_000, "abc") })).ETag,
        streamed: async () =>
          (
            await client.putObject({
              Bucket,
              Key: "stream",
              Body: Readable.from([Buffer.from("in pieces")]),
              ContentLength: 9,
            })
          ).ETag,
        get: async () => [await read("2026/a & ü.csv"), await read("stream"), (await read("2026/long")).length],
        head: async () =>
          pick(
            await client.headObject({ Bucket, Key: "2026/a & ü.csv" }),
            "ContentLength",
            "ContentType",
            "LastModified",
            "Metadata",
          ),
        async list() {
          const pages = [];
          for await (const page of s3.paginateListObjectsV2({ client, pageSize: 2 }, { Bucket }))
            pages.push(page.Contents);
          return [pages, (await client.listObjectsV2({ Bucket, Delimiter: "/" })).CommonPrefixes];
        },
        async parts() {
          const upload = {
            Bucket,
            Key: "parts",
            UploadId: (await client.createMultipartUpload({ Bucket, Key: "parts" })).UploadId,
          };
          const part = async (Body, at) => ({
            PartNumber: at + 1,
            ETag: (await client.uploadPart({ ...upload, PartNumber: at + 1, Body })).ETag,
          });
          await client.completeMultipartUpload({
            ...upload,
            MultipartUpload: { Parts: await Promise.all(["one", "two"].map(part)) },
          });
          return read("parts");
        },
        async deleted() {
          await client.send(new s3.DeleteObjectCommand({ Bucket, Key: "parts" }));
          return failure(() => read("parts"), "name", "message", "$metadata.httpStatusCode");
        },
        wrongKey() {
          const stranger = new s3.S3({
            endpoint,
            forcePathStyle: true,
            credentials: { accessKeyId: "dummy", secretAccessKey: "wrong" },
          });
          return failure(() => stranger.listObjectsV2({ Bucket }), "name");
        },
      });
    },
    ["S3_ORIGIN", "S3_TLS_ORIGIN"],
  );
