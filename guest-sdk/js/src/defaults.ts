/**
 * Job-file keys, for `export const defaults`. `wasmcron build` reads them from the source, so they must be literals.
 * A job file overrides them, and they never grant anything.
 */
export interface Defaults {
  /** A cron expression, `"@every 30s"` or `"@at 2027-03-01T09:00:00Z"`. */
  schedule?: string;
  /** An IANA zone, such as `"Europe/Athens"`. */
  timezone?: string;
  overlap?: "skip" | "queue" | "allow" | "replace";
  missed?: "latest" | "all" | "skip";
  /** A duration, such as `"90s"`, or `"none"`. */
  timeout?: string;
  retries?: number;
  backoff?: string;
  takeovers?: number;
  limits?: { fuel?: number; memory?: string };
  [key: string]: unknown;
}
