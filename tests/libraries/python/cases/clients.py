"""HTTP clients."""

import asyncio
import hashlib
import http.client
import io
import json
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx
import requests
from requests.adapters import HTTPAdapter, Retry

from . import CLOSED, ENV, ORIGINS, WRONG_NAME, async_failure, ca_file, echoed, failure


def standard_http():
    def reason(url):
        try:
            urllib.request.urlopen(url)
        except urllib.error.URLError as error:
            return type(error.reason).__name__

    def use(origin):
        request = urllib.request.Request(f"{origin}/echo?a=1", b"body", {"X-Name": "value"}, method="PUT")
        connect = http.client.HTTPSConnection if origin.startswith("https") else http.client.HTTPConnection
        connection, replies = connect(origin.partition("//")[2]), []
        for method, path in [("HEAD", "/bytes/9"), ("GET", "/status/204"), ("GET", "/bytes/9"), ("GET", "/cookies")]:
            connection.request(method, path)
            reply = connection.getresponse()
            replies.append([reply.status, reply.reason, reply.read().decode(), reply.headers.get_all("Set-Cookie")])
        return {
            "echo": echoed(json.load(urllib.request.urlopen(request)), "x-name", "content-length"),
            "redirect": urllib.request.urlopen(f"{origin}/redirect/302?to=/bytes/3").read().decode(),
            "missing": failure(urllib.request.urlopen, f"{origin}/status/404"),
            "broken": failure(urllib.request.urlopen(f"{origin}/broken").read),
            "slow": failure(urllib.request.urlopen, f"{origin}/slow/20000", timeout=1),
            "one connection": replies,
        }

    return [*map(use, ORIGINS), reason(CLOSED), reason(WRONG_NAME)]


def requests_sync():
    def use(origin):
        session, key = requests.Session(), ENV["SCRATCH"] + origin[4]
        session.mount(origin, HTTPAdapter(max_retries=Retry(total=3, status_forcelist=[503])))
        session.get(f"{origin}/cookies")
        moved = session.post(f"{origin}/redirect/307?to=/echo", json={"é": 1}, auth=("a", "b"))
        with session.get(f"{origin}/bytes/3000000", stream=True) as large:
            digest = hashlib.sha256(b"".join(large.iter_content(8192))).hexdigest()
        with ThreadPoolExecutor(4) as pool:
            statuses = list(pool.map(lambda code: requests.get(f"{origin}/status/{code}").status_code, [200, 404]))
        return {
            "retried": session.get(f"{origin}/flaky/{key}a/2").json(),
            "gives up": failure(session.get, f"{origin}/flaky/{key}b/9"),
            "moved": [len(moved.history), *echoed(moved.json(), "cookie", "authorization", "content-type")],
            "compressed": [len(session.get(f"{origin}/{how}").json()["text"]) for how in ("gzip", "deflate")],
            "large": digest,
            "chunked": session.put(f"{origin}/length", data=(b"x" * 99_999 for _ in range(30))).json(),
            "file": session.put(f"{origin}/length", data=io.BytesIO(bytes(2_000_000))).json(),
            "pool": statuses,
            "own authority": requests.get(f"{origin}/status/200", verify=ca_file()).status_code,
            "slow": failure(requests.get, f"{origin}/slow/20000", timeout=(60, 0.2)),
            "broken": failure(requests.get, f"{origin}/broken"),
            "loop": failure(requests.get, f"{origin}/loop"),
        }

    # More than the host has open at once.
    unread = sum(requests.get(f"{ORIGINS[0]}/bytes/100000", stream=True).ok for _ in range(140))
    return [*map(use, ORIGINS), unread, failure(requests.get, CLOSED), failure(requests.get, WRONG_NAME)]


def httpx_sync():
    def use(origin):
        with httpx.Client(base_url=origin, follow_redirects=True, timeout=60) as client:
            with client.stream("GET", "/bytes/1000000") as large:
                size = sum(map(len, large.iter_bytes()))
            return {
                "echo": echoed(client.post("/redirect/308?to=/echo", data={"a": "é"}).json(), "content-type"),
                "chunked": client.put("/length", content=iter([b"ab", b"cde"])).json(),
                "compressed": len(client.get("/gzip").json()["text"]),
                "large": size,
                "status": failure(client.get("/status/500").raise_for_status),
                "slow": failure(client.get, "/slow/20000", timeout=httpx.Timeout(60, read=0.2)),
                "broken": failure(client.get, "/broken"),
            }

    return [*map(use, ORIGINS), failure(httpx.get, CLOSED), failure(httpx.get, WRONG_NAME)]


async def httpx_async():
    results = []
    async with httpx.AsyncClient(timeout=60) as client:
        for origin in ORIGINS:
            slow = asyncio.create_task(client.get(f"{origin}/slow/50000"))
            replies = await asyncio.gather(*(client.get(f"{origin}/status/{code}") for code in range(200, 230)))
            was_pending = slow.cancel()
            results.append(
                {
                    "side by side": [was_pending, *(reply.status_code for reply in replies)],
                    "upload": (await client.put(f"{origin}/length", content=bytes(1_500_000))).json(),
                    "download": len((await client.get(f"{origin}/bytes/1500000")).content),
                    "slow": await async_failure(
                        client.get(f"{origin}/slow/20000", timeout=httpx.Timeout(60, read=0.2))
                    ),
                }
            )
        return [*results, await async_failure(client.get(CLOSED)), await async_failure(client.get(WRONG_NAME))]


async def aiohttp_client():
    async def fetch(url, **options):
        async with session.request("POST" if options else "GET", url, **options) as reply:
            return await reply.json()

    results = []
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        for origin in ORIGINS:
            results.append(echoed(await fetch(f"{origin}/echo", json=[1]), "content-type"))
            results.append(len((await fetch(f"{origin}/gzip"))["text"]))
        # More than the host has open at once.
        by_name = ENV["HTTP_ORIGIN"].replace("127.0.0.1", "localhost")
        results.append(len(await asyncio.gather(*(fetch(f"{by_name}/slow/100") for _ in range(300)))))
        return [*results, await async_failure(fetch(CLOSED)), await async_failure(fetch(WRONG_NAME))]
