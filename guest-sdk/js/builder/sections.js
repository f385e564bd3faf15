// Just enough of WebAssembly's binary format to move a snapshot from one module into another.

const HEADER_BYTES = 8;
const [MEMORY, GLOBALS, DATA, DATA_COUNT] = [5, 6, 11, 12];
/** 1 MiB. A small edit then leaves the memory's size as it is, so that a host can reuse the code that it compiled. */
const PAGES_PER_STEP = 16;

/** @typedef {{ id: number, content: Uint8Array }} Section */

/**
 * The module `code`, with the state of `snapshot`. The two must come from one engine.
 *
 * @param {Uint8Array} code
 * @param {Uint8Array} snapshot
 * @returns {Uint8Array}
 */
export function withState(code, snapshot) {
  const state = new Map(sectionsOf(snapshot).map(({ id, content }) => [id, content]));
  return rewritten(code, ({ id, content }) => {
    const taken = ([MEMORY, GLOBALS, DATA].includes(id) && state.get(id)) || content;
    return id === MEMORY ? roundedUp(taken) : id === DATA_COUNT ? countOf(state.get(DATA) ?? content) : taken;
  });
}

/**
 * For a module that all projects share, which must not hold the source of the first.
 *
 * @type {(module: Uint8Array) => Uint8Array}
 */
export const withoutData = (module) =>
  rewritten(module, ({ id, content }) => (id === DATA ? Uint8Array.of(0) : content));

/** @type {(module: Uint8Array, change: (section: Section) => Uint8Array) => Uint8Array} */
function rewritten(module, change) {
  const sections = sectionsOf(module).flatMap((section) => {
    const made = change(section);
    return [Uint8Array.of(section.id, ...encode(made.length)), made];
  });
  return Buffer.concat([module.subarray(0, HEADER_BYTES), ...sections]);
}

/** @type {(module: Uint8Array) => Section[]} */
function sectionsOf(module) {
  const sections = [];
  for (let at = HEADER_BYTES; at < module.length; ) {
    const { value, end } = decode(module, at + 1);
    sections.push({ id: Number(module[at]), content: module.subarray(end, end + value) });
    at = end + value;
  }
  return sections;
}

/**
 * A memory section has a count, flags, and then the first memory's size in pages.
 *
 * @type {(section: Uint8Array) => Uint8Array}
 */
function roundedUp(section) {
  const { value, end } = decode(section, 2);
  const pages = Math.ceil(value / PAGES_PER_STEP) * PAGES_PER_STEP;
  return Uint8Array.of(...section.subarray(0, 2), ...encode(pages), ...section.subarray(end));
}

/** @type {(section: Uint8Array) => Uint8Array} */
const countOf = (section) => section.subarray(0, decode(section, 0).end);

/** @type {(bytes: Uint8Array, at: number) => { value: number, end: number }} */
function decode(bytes, at) {
  const byte = Number(bytes[at]);
  if (!(byte & 0x80)) return { value: byte, end: at + 1 };
  const { value, end } = decode(bytes, at + 1);
  return { value: value * 0x80 + (byte & 0x7f), end };
}

/** @type {(value: number) => number[]} */
const encode = (value) => (value < 0x80 ? [value] : [0x80 | (value & 0x7f), ...encode(value >>> 7)]);
