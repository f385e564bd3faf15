// An SMTP server that keeps what it gets.

import { SMTPServer } from "smtp-server";

export const delivered = [];

export function mailServer(options) {
  const smtp = new SMTPServer({
    ...options,
    name: "mail.test",
    authOptional: true,
    allowInsecureAuth: true,
    disableReverseLookup: true,
    onAuth({ username, password }, _session, done) {
      if (username === "mailer" && password === "hunter2") done(null, { user: username });
      else done(new Error("Invalid login"));
    },
    onRcptTo({ address }, _session, done) {
      done(address.startsWith("refused") ? Object.assign(new Error("No such user"), { responseCode: 550 }) : null);
    },
    async onData(stream, { envelope, secure, user }, done) {
      const [from, to] = [envelope.mailFrom.address, envelope.rcptTo.map(({ address }) => address)];
      delivered.push({ from, to, secure, user: user || null, raw: Buffer.concat(await stream.toArray()).toString() });
      done(null, "Queued");
    },
  });
  // A client that refuses the certificate hangs up in the handshake.
  smtp.on("error", () => {});
  return smtp.server;
}
