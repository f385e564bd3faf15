/** The most that a call to the host's hashes and ciphers may carry. It is a whole number of blocks. */
export const PIECE_BYTES = 1 << 20;

export function inPieces(bytes: Uint8Array): Uint8Array[] {
  if (bytes.length <= PIECE_BYTES) return [bytes];
  return Array.from({ length: Math.ceil(bytes.length / PIECE_BYTES) }, (_, at) =>
    bytes.subarray(at * PIECE_BYTES, (at + 1) * PIECE_BYTES),
  );
}
