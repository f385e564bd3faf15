// A nightly report: it reads 10,000 rows, formats each with a zone and a currency, writes a CSV, hashes it and uploads it.

import { createHash } from "node:crypto";

import { CreateBucketCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { stringify } from "csv-stringify/sync";
import { sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { integer, pgTable, text, timestamp } from "drizzle-orm/pg-core";
import { DateTime } from "luxon";
import pg from "pg";

const orders = pgTable("orders", {
  id: integer(),
  customer: text(),
  cents: integer(),
  placed: timestamp({ withTimezone: true }),
});

export default async () => {
  const client = new pg.Client(process.env.POSTGRES_URL);
  await client.connect();
  const db = drizzle(client);
  await db.execute(sql`create temporary table orders as
    select id, 'Kunde ' || id % 97 as customer, id * 37 as cents, timestamptz '2026-01-01Z' + id * interval '47 minutes' as placed
    from generate_series(1, 10000) id`);
  const rows = await db.select().from(orders).orderBy(orders.id);
  await client.end();

  const euros = new Intl.NumberFormat("de-DE", { style: "currency", currency: "EUR" });
  const lines = rows.map(({ id, customer, cents, placed }) => ({
    id,
    customer,
    total: euros.format(cents / 100),
    placed: DateTime.fromJSDate(placed, { zone: "Europe/Berlin" }).toFormat("yyyy-MM-dd HH:mm"),
  }));
  const csv = stringify(lines, { header: true });

  const [s3, Bucket] = [
    new S3Client({ endpoint: process.env.S3_TLS_ORIGIN, forcePathStyle: true }),
    process.env.SCRATCH,
  ];
  await s3.send(new CreateBucketCommand({ Bucket }));
  const { ETag } = await s3.send(new PutObjectCommand({ Bucket, Key: "orders.csv", Body: csv }));
  return { rows: rows.length, last: lines.at(-1), sha256: createHash("sha256").update(csv).digest("hex"), ETag };
};
