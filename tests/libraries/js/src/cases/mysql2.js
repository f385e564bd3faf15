import { sql } from "drizzle-orm";
import { int, mysqlTable, text } from "drizzle-orm/mysql-core";
import { drizzle } from "drizzle-orm/mysql2";
import mysql from "mysql2/promise";

import { bothWays, failure, steps } from "../outcomes.js";

export default () =>
  bothWays(
    async (uri, secure) => {
      const ssl = secure ? { ca: process.env.CA_PEM } : undefined;
      const pool = mysql.createPool({ uri, ssl, connectionLimit: 2, timezone: "Z" });
      const notes = mysqlTable(`${process.env.SCRATCH}_${secure}`, { id: int().primaryKey(), note: text() });
      const db = drizzle(pool);
      const types = "select ? as text, cast(? as datetime(3)) as at, x'00ff' as bytes, 12.50 as price, null as none";
      const values = ["Grüße 😀 'quoted'", new Date(1_767_225_600_123)];
      const results = await steps({
        isSecure: async () => (await pool.query("show status like 'Ssl_version'"))[0],
        text: async () => (await pool.query(types, values))[0],
        prepared: async () => (await pool.execute(types, values))[0],
        many: async () => (await pool.query("select seq, repeat('x', 100) as text from seq_1_to_5000"))[0].at(-1),
        compressed: async () =>
          (
            await (
              await mysql.createConnection({ uri, ssl, compress: true })
            ).query("select length(?) as n", ["x".repeat(9000)])
          )[0],
        mistake: () => failure(() => pool.query("select * from absent"), "code", "sqlState"),
        wrongPassword: () =>
          failure(() => mysql.createConnection({ uri: uri.replace("hunter2", "wrong"), ssl }), "code"),
        async drizzle() {
          await db.execute(sql`create table ${notes} (id int primary key, note text)`);
          await db.transaction((tx) => tx.insert(notes).values([{ id: 1, note: "kept" }]));
          const undone = await failure(
            () =>
              db.transaction(async (tx) => (await tx.delete(notes), tx.insert(notes).values([{ id: 3 }, { id: 3 }]))),
            "cause.code",
          );
          return [undone, await db.select().from(notes)];
        },
      });
      await pool.end();
      return results;
    },
    ["MYSQL_URL", "MYSQL_URL"],
  );
