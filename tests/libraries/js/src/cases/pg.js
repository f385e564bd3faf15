import { eq, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { integer, jsonb, pgTable, text } from "drizzle-orm/pg-core";
import pg from "pg";
import postgres from "postgres";

import { bothWays, failure, steps } from "../outcomes.js";

const TYPES = `select $1::text as text, $2::int[] as list, $3::jsonb as json, $4::timestamptz as at, $5::bytea as bytes,
  12.50::numeric as price, 9007199254740993::bigint as big, null as none`;

export default () =>
  bothWays(
    async (connectionString, ssl) => {
      const pool = new pg.Pool({ connectionString, ssl, max: 3 });
      const name = `${process.env.SCRATCH}_${ssl}`;
      const notes = pgTable(name, { id: integer().primaryKey(), note: text(), tags: jsonb() });
      const db = drizzle(pool);
      const results = await steps({
        isSecure: async () => (await pool.query("select ssl from pg_stat_ssl where pid = pg_backend_pid()")).rows,
        types: async () =>
          (await pool.query(TYPES, ["Grüße 😀", [1, 2], { a: [null] }, new Date(1_767_225_600_123), Buffer.of(0, 255)]))
            .rows,
        together: () =>
          Promise.all(
            [1, 2, 3, 4, 5].map(
              async (number) => (await pool.query("select $1::int as n, pg_sleep(0.01)", [number])).rows[0].n,
            ),
          ),
        many: async () => (await pool.query("select n, repeat('x', 100) from generate_series(1, 5000) n")).rows.at(-1),
        mistake: () => failure(() => pool.query("select * from absent"), "code", "message"),
        wrongPassword: () =>
          failure(
            () => new pg.Client({ connectionString: connectionString.replace("hunter2", "wrong"), ssl }).connect(),
            "code",
          ),
        async drizzle() {
          await db.execute(sql`create table ${notes} (id int primary key, note text, tags jsonb)`);
          await db.insert(notes).values([
            { id: 1, note: "kept", tags: ["a"] },
            { id: 2, note: "changed" },
          ]);
          await db.transaction((tx) => tx.update(notes).set({ note: "committed" }).where(eq(notes.id, 2)));
          const undone = await failure(
            () =>
              db.transaction(async (tx) => (await tx.delete(notes), tx.insert(notes).values([{ id: 3 }, { id: 3 }]))),
            "cause.code",
          );
          return [undone, await db.select().from(notes).orderBy(notes.id)];
        },
        async postgresJs() {
          const query = postgres(connectionString, { ssl: ssl && "require" });
          const rows = await query.begin((tx) => tx`select id, note from ${tx(name)} where id > ${1}`);
          await query.end();
          return rows;
        },
      });
      await pool.end();
      return results;
    },
    ["POSTGRES_URL", "POSTGRES_URL"],
  );
