import Stripe from "stripe";

import { bothWays, failure, steps } from "../outcomes.js";

export default () =>
  bothWays((origin, secure) => {
    const { hostname: host, port } = new URL(origin);
    const stripe = new Stripe("sk_test_dummy", { host, port, protocol: secure ? "https" : "http", telemetry: false });
    const payload = JSON.stringify({ id: "evt_1", object: "event" });
    return steps({
      create: () =>
        stripe.customers.create({ email: "zoë@example.com", metadata: { plan: "a&b" } }, { idempotencyKey: "once" }),
      list: () => stripe.customers.list({ limit: 2 }).autoPagingToArray({ limit: 100 }),
      missing: () => failure(() => stripe.customers.retrieve("cus_none"), "type", "code", "statusCode", "message"),
      declined: () => failure(() => stripe.paymentIntents.create({ amount: 100, currency: "eur" }), "type", "code"),
      webhook: () =>
        stripe.webhooks.constructEvent(
          payload,
          stripe.webhooks.generateTestHeaderString({ payload, secret: "whsec" }),
          "whsec",
        ),
    });
  });
