"""HTTP and HTTPS, to the origins in the job's `allow.http`. Bodies stream both ways. No redirect is followed.

orders = http.get(url, params={"since": cursor}).raise_for_status().json()

with http.get(url).raise_for_status() as response, open("/out/dump", "wb") as file:
    shutil.copyfileobj(response, file)
"""

import io
import json as jsonlib
from collections.abc import Iterable, Mapping
from email.message import Message
from typing import IO, Any, Self, TypedDict, Unpack, cast
from urllib.parse import quote, urlencode, urlsplit

from ._calls import text
from ._errors import Error
from ._exchange import READ_BYTES, Download, Head, RequestError, exchange

__all__ = ["Options", "RequestError", "Response", "StatusError", "delete", "get", "patch", "post", "put", "request"]

_LEFT_UNQUOTED = "!$%&'()*+,/:;=?@[]"


class Response(io.BufferedReader):
    """A binary file that holds the body, which can be read once. Reading to its end frees the connection."""

    def __init__(self, download: Download) -> None:
        super().__init__(download, READ_BYTES)
        self._what = download.what
        self.status = download.status
        self.headers = Message()
        """By name, in any case. One that is absent is None, and `get_all` has those that repeat."""
        for name, value in download.headers:
            self.headers[name] = value.decode("latin-1")

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def raise_for_status(self) -> Self:
        """Raises `StatusError` unless the status is 2xx."""
        if not self.ok:
            raise StatusError(f"{self._what} answered with status {self.status}", self)
        return self

    def text(self) -> str:
        """In the charset that the server names, or else in UTF-8."""
        body = self.read()
        try:
            return body.decode(self.headers.get_content_charset("utf-8"), "replace").removeprefix("\ufeff")
        except LookupError:
            return body.decode("utf-8-sig", "replace")

    def json(self) -> Any:
        return jsonlib.loads(self.read())


class StatusError(Error):
    def __init__(self, message: str, response: Response) -> None:
        super().__init__(message)
        self.response = response


class Options(TypedDict, total=False):
    params: Mapping[str, object]
    """Added to the URL's query. A list repeats its name, and None is left out."""
    headers: Mapping[str, str]
    data: str | bytes | Mapping[str, object] | IO[bytes] | Iterable[bytes] | None
    """The body. A mapping is sent as a form; a file or an iterator is streamed."""
    json: object
    """The body, as JSON."""
    timeout: float | None
    """Seconds to wait for the connection, for the response, and for each part of its body."""


def request(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Returns once the response's headers are in, whatever its status. Raises `RequestError` if none comes."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"a request has no option {min(unknown)!r}; use params, headers, data, json or timeout")
    timeout = options.get("timeout")
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout must be more than 0 seconds, not {timeout}")

    method = text(method, "a method").upper()
    chunks, headers = _body(method, options)
    for name, value in options.get("headers", {}).items():
        headers[text(name, "a header's name").lower()] = text(value, f"the header {name!r}")
    headers.setdefault("user-agent", "wasmcron")
    fields = [(name, value.encode()) for name, value in headers.items()]
    return Response(exchange(Head(method, *_locate(url, options.get("params", {})), fields, timeout), chunks))


def get(url: str, **options: Unpack[Options]) -> Response:
    return request("GET", url, **options)


def post(url: str, **options: Unpack[Options]) -> Response:
    return request("POST", url, **options)


def put(url: str, **options: Unpack[Options]) -> Response:
    return request("PUT", url, **options)


def patch(url: str, **options: Unpack[Options]) -> Response:
    return request("PATCH", url, **options)


def delete(url: str, **options: Unpack[Options]) -> Response:
    return request("DELETE", url, **options)


def _locate(url: str, params: Mapping[str, object]) -> tuple[str, str, str]:
    """The scheme, the authority, and the path with its query."""
    parts = urlsplit(text(url, "a URL").strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("a URL must start with http:// or https://, and name a host")
    if "@" in parts.netloc:
        raise ValueError("a URL cannot hold credentials; send an Authorization header")
    authority = parts.netloc if parts.netloc.isascii() else parts.netloc.encode("idna").decode()
    query = "&".join(filter(None, [parts.query, _form(params)]))
    return parts.scheme, authority, quote((parts.path or "/") + (query and f"?{query}"), _LEFT_UNQUOTED)


def _form(fields: Mapping[str, object]) -> str:
    return urlencode({name: value for name, value in fields.items() if value is not None}, doseq=True)


def _body(method: str, options: Options) -> tuple[Iterable[bytes] | None, dict[str, str]]:
    """The chunks, and the headers that describe them."""
    data, headers = options.get("data"), {}
    if "json" in options:
        if data is not None:
            raise ValueError("give a request data or json, not both")
        data, headers["content-type"] = jsonlib.dumps(options["json"], allow_nan=False), "application/json"
    elif isinstance(data, Mapping):
        data, headers["content-type"] = _form(data), "application/x-www-form-urlencoded"
    elif data is None:
        if method not in ("POST", "PUT", "PATCH"):
            return None, headers
        data = b""

    if isinstance(data, str | bytes | bytearray | memoryview):
        whole = data.encode() if isinstance(data, str) else bytes(data)
        return [whole], {**headers, "content-length": str(len(whole))}
    if isinstance(data, io.TextIOBase):
        raise TypeError('a file to send must be opened with "rb"')
    if not hasattr(data, "read"):
        return iter(data), headers
    file = cast(IO[bytes], data)
    # Many servers refuse a chunked upload.
    if isinstance(data, io.IOBase) and file.seekable():
        start = file.tell()
        headers["content-length"] = str(file.seek(0, io.SEEK_END) - start)
        file.seek(start)
    return iter(lambda: file.read(READ_BYTES), b""), headers
