from datetime import timedelta


class Error(Exception):
    """A failure whose message says it all. A call that the host refuses raises this, with the host's reason."""


class NoRetry(Error):
    """A failure that no retry can mend."""


class RetryAfter(Error):
    """A failure whose retry should wait this long, instead of the job's `backoff`. It still needs one of `retries`."""

    def __init__(self, delay: timedelta | float, message: str) -> None:
        """A number is in seconds."""
        super().__init__(message)
        self.delay = delay if isinstance(delay, timedelta) else timedelta(seconds=delay)
