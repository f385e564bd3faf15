// Prints a call's payload if the Standard Webhooks library accepts its signature.
import { Webhook } from "standardwebhooks";

const [secret, body, id, timestamp, signature] = process.argv.slice(2);
const headers = { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signature };
console.log(JSON.stringify(new Webhook(secret).verify(body, headers)));
