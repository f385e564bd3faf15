// An SMTP server that insists on STARTTLS and a login. It prints its port, and then a line of JSON for each mail.
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";

import { SMTPServer } from "smtp-server";

const [key, cert] = process.argv.slice(2).map((file) => readFileSync(file));
const server = new SMTPServer({
  key,
  cert,
  disableReverseLookup: true,
  onAuth: ({ username, password }, _, done) =>
    username === "cron" && password === "p@ss" ? done(null, { user: username }) : done(new Error("wrong login")),
  async onData(stream, { secure, user, envelope, hostNameAppearsAs: greeting }, done) {
    const to = envelope.rcptTo.map(({ address }) => address);
    console.log(JSON.stringify({ secure, user, greeting, to, mail: await text(stream) }));
    done();
  },
});
server.on("error", () => {});
server.listen(0, "127.0.0.1", () => console.log(server.server.address().port));
