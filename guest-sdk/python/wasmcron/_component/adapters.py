"""The sandbox has no sockets, so `urllib.request` and `requests` get the SDK's client as their transport."""

import importlib
from collections.abc import Mapping
from types import ModuleType, SimpleNamespace
from typing import Any

# The host manages the connection, and refuses these.
HOP_BY_HOP = {"connection", "host", "keep-alive", "proxy-connection", "transfer-encoding"}


def adapt(module: ModuleType) -> None:
    """Called for each module, once it has been imported."""
    if module.__name__ == "urllib.request":
        _adapt_urllib(module)
    elif module.__name__ == "requests.adapters":
        _adapt_requests(module)


def _adapt_urllib(urllib: ModuleType) -> None:
    from .. import http

    def send(_handler: object, request: Any) -> Any:
        headers, timeout = _headers(dict(request.header_items())), _seconds(request.timeout)
        try:
            reply = http.request(
                request.get_method(), request.full_url, headers=headers, data=request.data, timeout=timeout
            )
        except http.RequestError as error:
            raise urllib.URLError(error) from None
        response = urllib.addinfourl(reply, reply.headers, request.full_url, reply.status)
        response.msg = response.reason = _reason(reply.status)
        response.getheader, response.getheaders = reply.headers.get, reply.headers.items
        return response

    handler = urllib.HTTPHandler
    handler.http_open = handler.https_open = send
    handler.https_request = handler.http_request


def _adapt_requests(adapters: ModuleType) -> None:
    from .. import http

    requests, urllib3 = importlib.import_module("requests.exceptions"), importlib.import_module("urllib3")
    timeouts = {"connection-timeout": requests.ConnectTimeout, "http-response-timeout": requests.ReadTimeout}

    def send(adapter: Any, request: Any, timeout: object = None, cert: object = None, **_ignored: object) -> Any:
        if cert:
            raise requests.SSLError("the sandbox cannot send a client certificate")
        headers, timeout = _headers(request.headers), _seconds(timeout)
        try:
            reply = http.request(request.method, request.url, headers=headers, data=request.body, timeout=timeout)
        except http.RequestError as error:
            raise timeouts.get(error.code, requests.ConnectionError)(error, request=request) from None
        raw = urllib3.HTTPResponse(
            reply,
            reply.headers.items(),
            reply.status,
            reason=_reason(reply.status),
            preload_content=False,
            decode_content=False,
            request_method=request.method,
            # Where `requests` looks for cookies.
            original_response=SimpleNamespace(msg=reply.headers, close=reply.close, isclosed=lambda: reply.closed),
        )
        return adapter.build_response(request, raw)

    adapters.HTTPAdapter.send = send


def _headers(headers: Mapping[str, object]) -> dict[str, str]:
    pairs = ((name, value.decode() if isinstance(value, bytes) else str(value)) for name, value in headers.items())
    return {name: value for name, value in pairs if name.lower() not in HOP_BY_HOP}


def _seconds(timeout: object) -> float | None:
    """Of a pair, the longer."""
    parts = timeout if isinstance(timeout, tuple) else (timeout,)
    return max((part for part in parts if isinstance(part, int | float)), default=None)


def _reason(status: int) -> str:
    from http.client import responses

    return responses.get(status, "")
