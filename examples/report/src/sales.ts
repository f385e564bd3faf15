import * as z from "zod/mini";

const BEST_SELLERS = 3;

export const Order = z.object({ product: z.string(), cents: z.int() });
export type Order = z.infer<typeof Order>;

export function summarize(orders: Order[], day: Date): string {
  const byProduct = new Map<string, number>();
  for (const { product, cents } of orders) byProduct.set(product, (byProduct.get(product) ?? 0) + cents);
  const best = [...byProduct].sort(([, a], [, b]) => b - a).slice(0, BEST_SELLERS);
  const total = orders.reduce((sum, { cents }) => sum + cents, 0);

  const heading = `*Sales of ${day.toISOString().slice(0, 10)}*: ${orders.length} orders, ${money(total)}`;
  return [heading, ...best.map(([product, cents]) => `• ${escape(product)}: ${money(cents)}`)].join("\n");
}

function money(cents: number): string {
  return `$${(cents / 100).toFixed(2)}`;
}

/** A product named `<!channel>` must not notify everyone. */
function escape(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
