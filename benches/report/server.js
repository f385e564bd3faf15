// Fills the table of orders, and then stands in for S3: it takes an upload only under the name of its hash.

import { createHash } from "node:crypto";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

import pg from "pg";

const db = new pg.Client(process.env.DATABASE_URL);
await db.connect();
await db.query(`
  CREATE TABLE orders AS
  SELECT id, 'Kundin ' || id % 997 AS customer, id * 7919 % 500000 AS cents, timestamptz '2024-01-01Z' + id * interval '53 minutes' AS placed
  FROM generate_series(1, 10000) AS id`);
await db.end();

createServer(async (request, response) => {
  const hash = createHash("sha256").update(await buffer(request)).digest("hex");
  response.writeHead(request.url?.startsWith(`/reports/${hash}.csv`) ? 200 : 400).end();
}).listen(Number(new URL(String(process.env.S3_ORIGIN)).port), "127.0.0.1");
