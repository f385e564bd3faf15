"""What libraries ask about their process: its user and that user's home, its locale, and its signals."""

import locale
import os
import signal
import sys
from types import ModuleType
from typing import Any, NamedTuple

NOBODY = 65534


class User(NamedTuple):
    pw_name: str
    pw_passwd: str
    pw_uid: int
    pw_gid: int
    pw_gecos: str
    pw_dir: str
    pw_shell: str


USER = User("nobody", "x", NOBODY, NOBODY, "", "/tmp", "")

_setlocale: Any = vars(locale)["_setlocale"]


def install() -> None:
    vars(os).update(dict.fromkeys(["getuid", "geteuid", "getgid", "getegid"], staticmethod(lambda: NOBODY)))
    pwd = sys.modules["pwd"] = ModuleType("pwd")
    vars(pwd).update(struct_passwd=User, getpwuid=_find_user, getpwnam=_find_user, getpwall=lambda: [USER])
    vars(locale).update(_setlocale=_set_plain_locale)
    # asyncio calls these to handle a signal. None ever comes, so there is nothing to wake or to interrupt.
    vars(signal).update(set_wakeup_fd=lambda descriptor, **options: -1, siginterrupt=lambda number, flag: None)
    vars(signal).update(valid_signals=lambda: set(signal.Signals))


def _find_user(key: int | str) -> User:
    if key not in (USER.pw_uid, USER.pw_name):
        raise KeyError(f"user not found: {key!r}")
    return USER


def _set_plain_locale(category: int, name: str | None = None) -> object:
    """WASI's C library accepts any locale, and then formats as if it were C."""
    wanted = (os.environ.get("LC_ALL") or os.environ.get("LANG")) if name == "" else name
    for part in (wanted or "C").split(";"):
        if part.partition(".")[0] not in ("C", "POSIX"):
            raise locale.Error(f"unsupported locale setting: the sandbox has only C, and not {part}; use Babel")
    return _setlocale(category, name)
