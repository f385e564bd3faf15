// Reads the orders, formats each with a zone and a currency, writes a CSV, and uploads it. Returns its SHA-256.

import { createHash } from "node:crypto";

import { PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { stringify } from "csv-stringify/sync";
import { drizzle } from "drizzle-orm/node-postgres";
import { integer, pgTable, text, timestamp } from "drizzle-orm/pg-core";
import { DateTime } from "luxon";

const orders = pgTable("orders", { id: integer(), customer: text(), cents: integer(), placed: timestamp({ withTimezone: true }) });

/** @returns {Promise<string>} */
export default async function () {
  const db = drizzle(String(process.env.DATABASE_URL));
  const rows = await db.select().from(orders).orderBy(orders.id);
  await db.$client.end();

  const euros = new Intl.NumberFormat("de-DE", { style: "currency", currency: "EUR" });
  const lines = rows.map(({ id, customer, cents, placed }) => [
    id,
    customer,
    DateTime.fromJSDate(placed, { zone: "Europe/Berlin" }).toFormat("yyyy-MM-dd HH:mm"),
    euros.format(cents / 100),
  ]);
  const csv = stringify(lines, { header: true, columns: ["id", "customer", "placed", "total"] });
  const hash = createHash("sha256").update(csv).digest("hex");

  const credentials = { accessKeyId: "bench", secretAccessKey: "bench" };
  const s3 = new S3Client({ endpoint: process.env.S3_ORIGIN, region: "eu-central-1", forcePathStyle: true, credentials });
  await s3.send(new PutObjectCommand({ Bucket: "reports", Key: `${hash}.csv`, Body: csv }));
  return hash;
}
