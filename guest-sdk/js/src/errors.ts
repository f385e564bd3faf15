/** A failure that no retry can mend. */
export class NoRetry extends Error {
  override name = "NoRetry";
}

/** A failure whose retry should wait this long, instead of the job's `backoff`. It still needs one of `retries`. */
export class RetryAfter extends Error {
  override name = "RetryAfter";
  readonly milliseconds: number;

  constructor(milliseconds: number, message: string, options?: ErrorOptions) {
    super(message, options);
    this.milliseconds = milliseconds;
  }
}
