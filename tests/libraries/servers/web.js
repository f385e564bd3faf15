// Routes that try an HTTP client, and stand-ins for the APIs of Stripe and OpenAI.

import { setTimeout as sleep } from "node:timers/promises";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";

import { delivered } from "./mail.js";

const TEXT = JSON.stringify({ text: "Grüße ".repeat(2000) });
const COMPRESSORS = { gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync };
const tries = new Map();

export async function web(request, response) {
  const { method, url, headers, body } = request;
  const { pathname, searchParams } = new URL(url, "http://server");
  const [route, first, second] = pathname.slice(1).split("/").map(decodeURIComponent);
  const json = (status, value, more = {}) => {
    response.writeHead(status, { "content-type": "application/json", ...more }).end(JSON.stringify(value));
  };

  switch (route) {
    case "echo":
      return json(200, { method, path: url, headers, body: body.toString() });
    case "status":
      return json(Number(first), { status: Number(first) });
    case "redirect":
      return json(Number(first), {}, { location: searchParams.get("to") });
    case "loop":
      return json(302, {}, { location: "/loop" });
    case "gzip":
    case "deflate":
    case "br":
      response.writeHead(200, { "content-type": "application/json", "content-encoding": route });
      return response.end(COMPRESSORS[route](TEXT));
    case "bytes":
      return response.end(Buffer.alloc(Number(first), "0123456789abcdef"));
    case "length":
      return json(200, { length: body.length });
    case "cookies":
      return json(200, {}, { "set-cookie": ["a=1; Path=/", "b=2; Expires=Wed, 21 Oct 2099 07:28:00 GMT"] });
    case "slow":
      await sleep(Number(first));
      return json(200, {});
    case "broken":
      return response.writeHead(200, { "content-length": 100 }).write("short", () => response.socket.end());
    case "flaky":
      tries.set(first, (tries.get(first) ?? 0) + 1);
      return json(tries.get(first) > Number(second) ? 200 : 503, { tries: tries.get(first) });
    case "mail":
      return json(
        200,
        delivered.filter(({ to }) => to.includes(first)),
      );
    case "v1":
      return first === "chat" ? openai(request, json, response) : stripe(request, json, [first, second], searchParams);
    default:
      return json(404, {});
  }
}

function stripe({ method, headers, body }, json, [kind, id], query) {
  const refuse = (status, error) => json(status, { error: { type: "invalid_request_error", ...error } });
  if (headers.authorization !== "Bearer sk_test_dummy") return refuse(401, { message: "Invalid API Key provided" });
  if (kind === "payment_intents") {
    return refuse(402, { type: "card_error", code: "card_declined", message: "Your card was declined." });
  }
  if (id) return refuse(404, { code: "resource_missing", param: "id", message: `No such customer: '${id}'` });
  if (method === "POST") {
    const form = Object.fromEntries(new URLSearchParams(body.toString()));
    return json(200, { id: "cus_new", object: "customer", email: form.email, metadata: form });
  }
  const all = [1, 2, 3, 4, 5].map((number) => ({ id: `cus_${number}`, object: "customer" }));
  const start = all.findIndex((customer) => customer.id === query.get("starting_after")) + 1;
  const end = start + Number(query.get("limit") ?? 10);
  return json(200, { object: "list", url: "/v1/customers", data: all.slice(start, end), has_more: end < all.length });
}

async function openai({ headers, body }, json, response) {
  if (headers.authorization !== "Bearer sk-dummy") {
    return json(401, {
      error: { type: "invalid_request_error", code: "invalid_api_key", message: "Incorrect API key" },
    });
  }
  const { model, messages, stream } = JSON.parse(body);
  const [head, content] = [{ id: "chatcmpl-1", created: 1767225600, model }, `You said: ${messages.at(-1).content}`];
  if (!stream) {
    const choice = { index: 0, message: { role: "assistant", content }, finish_reason: "stop" };
    return json(200, { ...head, object: "chat.completion", choices: [choice] });
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const word of content.split(/(?= )/)) {
    const choice = { index: 0, delta: { content: word }, finish_reason: null };
    response.write(`data: ${JSON.stringify({ ...head, object: "chat.completion.chunk", choices: [choice] })}\n\n`);
    await sleep(1);
  }
  response.end("data: [DONE]\n\n");
}
