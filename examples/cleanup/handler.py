"""Deletes old files below a directory, and then the directories that this leaves empty."""

import argparse
import os
from collections.abc import Iterator
from datetime import timedelta
from fnmatch import fnmatch
from pathlib import Path

from wasmcron import Context, Defaults, Error, NoRetry, log

defaults: Defaults = {"schedule": "30 3 * * *", "retries": 2}


def run(ctx: Context) -> str:
    options = parse(ctx.args)
    # From the slot, not from now, so that a retry judges every file as the first attempt did.
    cutoff = (ctx.slot_time - timedelta(days=options.days)).timestamp()
    deleted = failed = freed = 0

    for path, size in old_files(options.directory, options.pattern, cutoff):
        if ctx.stopping():
            raise Error("the host is stopping; another one takes over")
        try:
            if not options.dry_run:
                delete(path, options.directory)
        except OSError as error:
            log.warning("cannot delete %s: %s", path, error.strerror)
            failed += 1
        else:
            log.debug("%s: %d bytes", path, size)
            deleted, freed = deleted + 1, freed + size
        ctx.progress(deleted, failed=failed)

    summary = f"{'would delete' if options.dry_run else 'deleted'} {deleted} files, {freed} bytes"
    if failed:
        raise Error(f"{summary}, but could not delete {failed}")
    return summary


def parse(args: tuple[str, ...]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cleanup")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--days", type=float, required=True, help="keep files that are younger than this")
    parser.add_argument("--pattern", default="*", help="delete only files with such a name")
    parser.add_argument("--dry-run", action="store_true")
    options = parser.parse_args(args)
    if not options.days >= 0:
        raise NoRetry("--days must be 0 or more")
    if not options.directory.is_dir():
        raise NoRetry(f"{options.directory} is no directory in the sandbox; add it to `allow.dirs` in the job file")
    return options


def old_files(top: Path, pattern: str, cutoff: float) -> Iterator[tuple[Path, int]]:
    """With their sizes. A symbolic link is never followed."""
    for directory, _, names in os.walk(top, onerror=lambda error: log.warning("skipped: %s", error)):
        for path in (Path(directory, name) for name in names if fnmatch(name, pattern)):
            try:
                status = path.lstat()
            except FileNotFoundError:
                continue
            if status.st_mtime < cutoff:
                yield path, status.st_size


def delete(path: Path, top: Path) -> None:
    path.unlink(missing_ok=True)
    for parent in path.relative_to(top).parents[:-1]:
        try:
            (top / parent).rmdir()
        except OSError:
            return
