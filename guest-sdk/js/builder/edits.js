// Changes to a module's source. None adds a line, so that stack traces need no source map for them.

/** @typedef {[start: number, end: number, text: string]} Edit */

/** The files that plugins may parse and edit. */
export const MODULES = /\.[cm]?[jt]sx?$/;

/** @type {(code: string, edits: Edit[]) => string} */
export const edited = (code, edits) =>
  edits
    .sort(([a], [b]) => b - a)
    .reduce((text, [start, end, put]) => text.slice(0, start) + put + text.slice(end), code);
