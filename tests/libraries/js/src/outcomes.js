// Helpers that turn what a case does into JSON to compare.

/** Runs each step in turn. A step that throws fails the case, unless it is wrapped in `failure`. */
export async function steps(all) {
  const results = {};
  for (const [name, step] of Object.entries(all)) {
    try {
      results[name] = (await step()) ?? null;
    } catch (cause) {
      throw new Error(`the step "${name}" failed`, { cause });
    }
  }
  return results;
}

/** These members of the error that the work must end in. */
export async function failure(work, ...members) {
  try {
    await work();
  } catch (error) {
    return members.map((path) => path.split(".").reduce((value, name) => value?.[name], error) ?? null);
  }
  throw new Error(`${work} did not fail`);
}

/** The work's results without TLS and with it. */
export const bothWays = async (work, names = ["HTTP_ORIGIN", "HTTPS_ORIGIN"]) => ({
  plain: await work(process.env[names[0]], false),
  secure: await work(process.env[names[1]], true),
});

export const pick = (object, ...names) => Object.fromEntries(names.map((name) => [name, object[name] ?? null]));
export const hex = (bytes) => Buffer.from(bytes).toString("hex");
export const CLOSED = `http://127.0.0.1:${process.env.CLOSED_PORT}`;
