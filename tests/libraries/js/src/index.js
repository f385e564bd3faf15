// The input names the case. Each is loaded on demand, so that it pays only for its own libraries.

const CASES = {
  globals: () => import("./cases/globals.js"),
  buffer: () => import("./cases/buffer.js"),
  fetch: () => import("./cases/fetch.js"),
  modules: () => import("./cases/modules.js"),
  streams: () => import("./cases/streams.js"),
  zlib: () => import("./cases/zlib.js"),
  crypto: () => import("./cases/crypto.js"),
  webcrypto: () => import("./cases/webcrypto.js"),
  fs: () => import("./cases/fs.js"),
  http: () => import("./cases/http.js"),
  axios: () => import("./cases/axios.js"),
  s3: () => import("./cases/s3.js"),
  stripe: () => import("./cases/stripe.js"),
  openai: () => import("./cases/openai.js"),
  tokens: () => import("./cases/tokens.js"),
  dates: () => import("./cases/dates.js"),
  intl_dates: () => intl("dates"),
  intl_numbers: () => intl("numbers"),
  intl_text: () => intl("text"),
  intl_defaults: () => intl("byDefault"),
  local_time: () => intl("localTime"),
  sockets: () => import("./cases/sockets.js"),
  pg: () => import("./cases/pg.js"),
  mysql2: () => import("./cases/mysql2.js"),
  nodemailer: () => import("./cases/nodemailer.js"),
  report: () => import("./cases/report.js"),
};

const intl = async (name) => ({ default: (await import("./cases/intl.js"))[name] });

/** What only a host shows. */
const sandbox = () => import("./sandbox.js");

export default async function ({ input }) {
  const [name, step, argument] = input.split(" ");
  return name === "sandbox" ? (await sandbox())[step](argument) : (await CASES[name]()).default();
}
