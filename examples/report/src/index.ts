// Posts the sales of the 24 hours before the slot to a chat webhook.

import { type Context, type Defaults, NoRetry, RetryAfter } from "wasmcron";
import * as z from "zod/mini";

import { Order, summarize } from "./sales.js";

export const defaults: Defaults = { schedule: "0 8 * * *", retries: 5, timeout: "2m" };

const DAY = 24 * 60 * 60 * 1000;

export default async function (ctx: Context): Promise<string> {
  // From the slot and not from the clock, so that a retry or a backfill reports on the same day.
  const [from, to] = [new Date(ctx.slotTime.getTime() - DAY), ctx.slotTime];
  const orders = await fetchOrders(ctx, from, to);

  // If the host dies just after this, the next attempt posts again. A chat can bear that.
  const response = await fetch(ctx.secret("chat_webhook"), {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ text: summarize(orders, from) }),
  });
  expectSuccess(response, "the chat");
  return `reported ${orders.length} orders`;
}

async function fetchOrders(ctx: Context, from: Date, to: Date): Promise<Order[]> {
  if (!ctx.env.ORDERS_URL) throw new NoRetry("set ORDERS_URL under [env] in the job file");
  const url = new URL(ctx.env.ORDERS_URL);
  url.searchParams.set("from", from.toISOString());
  url.searchParams.set("to", to.toISOString());

  const response = await fetch(url);
  expectSuccess(response, "the shop");
  const orders = z.array(Order).safeParse(await response.json());
  if (!orders.success) throw new NoRetry(`the shop sent something else than orders: ${z.prettifyError(orders.error)}`);
  return orders.data;
}

function expectSuccess({ ok, status, headers }: Response, who: string): void {
  if (ok) return;
  const message = `${who} answered with the status ${status}`;
  if (status === 429) throw new RetryAfter(Number(headers.get("retry-after") ?? 60) * 1000, message);
  throw status < 500 ? new NoRetry(message) : new Error(message);
}
