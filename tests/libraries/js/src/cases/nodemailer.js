import nodemailer from "nodemailer";

import { failure, pick, steps } from "../outcomes.js";

const { SCRATCH, SMTP_PORT, SMTPS_PORT, CLOSED_PORT, HTTP_ORIGIN } = process.env;
const to = `${SCRATCH}@example.com`;
const MESSAGE = {
  from: "Zoë <reports@example.com>",
  subject: "Umsätze",
  text: "Grüße\n.\nend",
  html: "<p>Grüße</p>",
  attachments: [{ filename: "report.csv", content: "a,b\n".repeat(40) }],
  messageId: "<1@example.com>",
  date: new Date(0),
  baseBoundary: "boundary",
  boundaryPrefix: "--",
};

const transport = (options) =>
  nodemailer.createTransport({
    host: "127.0.0.1",
    port: SMTP_PORT,
    auth: { user: "mailer", pass: "hunter2" },
    ...options,
  });
const send = async (options, more) =>
  pick(await transport(options).sendMail({ ...MESSAGE, to, ...more }), "response", "rejected");

export default async () => {
  const results = await steps({
    plain: () => send({ ignoreTLS: true }),
    startTls: () => send({ requireTLS: true }),
    tls: () => send({ port: SMTPS_PORT, secure: true, pool: true }),
    byName: () => send({ host: "localhost", ignoreTLS: true }),
    refused: () => failure(() => send({}, { to: "refused@example.com" }), "code", "responseCode"),
    wrongPassword: () => failure(() => send({ auth: { user: "mailer", pass: "wrong" } }), "code"),
    wrongName: () => failure(() => send({ host: "localhost", requireTLS: true }), "code"),
    closed: () => failure(() => send({ port: CLOSED_PORT }), "code"),
    delivered: async () => (await fetch(`${HTTP_ORIGIN}/mail/${to}`)).json(),
  });
  return JSON.parse(JSON.stringify(results).replaceAll(SCRATCH, "someone"));
};
