// Values and errors as text for the log.

const MAX_DEPTH = 6;
const MAX_CAUSES = 8;
/** The engine's form is `NAME@FILE:LINE:COLUMN`. */
const FRAME = /^(.*)@.*:(\d+):\d+$/;

/** `wasmcron build` appends it to the bundle: the source files, and for each line its file's index and line, in JSON. */
declare const WASMCRON_ORIGINS: string;
let origins: [string[], ([number, number] | 0)[]] | undefined;

/** As `console.log` would: a first string may have `%s`, `%d`, `%i`, `%f`, `%o`, `%O`, `%j` and `%c`. */
export function format(values: unknown[]): string {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(describe).join(" ");
  const filled = first.replace(/%[%sdifoOjc]/g, (code) => {
    if (code === "%%") return "%";
    if (rest.length === 0) return code;
    const value = describe(rest.shift());
    return code === "%c" ? "" : value;
  });
  return [filled, ...rest.map(describe)].join(" ");
}

/** An error comes with its stack and its causes. */
export function describe(value: unknown): string {
  if (!(value instanceof Error)) return typeof value === "string" ? value : inspect(value, []);
  const frames = (error: Error): string[] => `${error.stack}`.split("\n").filter((line) => line.startsWith("    at "));
  const withStack = (each: unknown): string =>
    each instanceof Error ? [`${each.name}: ${each.message}`, ...frames(each)].join("\n") : describe(each);
  return causes(value).map(withStack).join("\ncaused by ");
}

/** The messages of an error and its causes. */
export function summarize(error: unknown): string {
  const message = (each: unknown): string => (each instanceof Error ? each.message || each.name : describe(each));
  return causes(error).map(message).join(": ");
}

/** Outermost first, starting with the error itself. */
export function causes(error: unknown): unknown[] {
  const chain = [error];
  for (let last = error; last instanceof Error && last.cause !== undefined && chain.length < MAX_CAUSES; ) {
    chain.push((last = last.cause));
  }
  return chain;
}

/** The frames of one of the engine's stacks, by their place in the source. Those of the SDK are left out. */
export function framesOf(stack: string): { name: string; file: string; line: number }[] {
  const [files, lines] = (origins ??= JSON.parse(WASMCRON_ORIGINS) as NonNullable<typeof origins>);
  return stack.split("\n").flatMap((frame) => {
    const [, name = "", line] = (frame.includes("bundle.js:") && FRAME.exec(frame)) || [];
    const origin = lines[Number(line) - 1];
    if (!origin) return [];
    const plainName = name.replace(/^.*\*/, "").split("/").at(-1)?.replace(/<+$/, "") || "<anonymous>";
    return [{ name: plainName, file: files[origin[0]] ?? "", line: origin[1] }];
  });
}

function inspect(value: unknown, parents: object[]): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "function") return `[function ${value.name}]`;
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (value instanceof Error || value instanceof RegExp || value instanceof URL) return String(value);
  if (parents.includes(value)) return "[circular]";
  if (parents.length >= MAX_DEPTH) return "...";

  const inner = (each: unknown): string => inspect(each, [...parents, value]);
  if (Array.isArray(value) || value instanceof Set || value instanceof Uint8Array) {
    return `[${Array.from(value, inner).join(", ")}]`;
  }
  const entries = value instanceof Map || value instanceof Headers ? [...value] : Object.entries(value);
  return `{${entries.map(([key, each]) => `${typeof key === "string" ? key : inner(key)}: ${inner(each)}`).join(", ")}}`;
}
