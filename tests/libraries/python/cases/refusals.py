"""What works on CPython and cannot in a host, under `allow.http` alone. Each must raise, and say what to do."""

import asyncio
import locale
import os
import queue
import smtplib
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import requests

from . import ENV, ca_file
from .sockets import HOST, SMTP


def refusals():
    http, https = ENV["HTTP_ORIGIN"], ENV["HTTPS_ORIGIN"]

    def other_protocol():
        with socket.create_connection((HOST, int(http.rpartition(":")[2]))) as connection:
            connection.sendall(b"*1\r\n$4\r\nPING\r\n")
            connection.recv(1)

    def another_authority():
        with open("/tmp/other.pem", "w") as file:
            file.write(ENV["CA_PEM"].replace("MII", "MIJ", 1))
        requests.get(https, verify=file.name)

    def certificate():
        ssl.get_server_certificate((HOST, int(https.rpartition(":")[2])))

    def bad_zone():
        os.environ["TZ"] = "Europe/Atlantis"
        time.tzset()

    attempts = {
        "mail": lambda: smtplib.SMTP(HOST, SMTP),
        "origin": lambda: requests.get("https://other.localhost/"),
        "scheme": lambda: requests.get(https.replace("https", "http")),
        "other protocol": other_protocol,
        "upgrade": lambda: requests.get(http, headers={"Connection": "upgrade", "Upgrade": "websocket"}),
        "host header": lambda: requests.get(http, headers={"Host": "other.localhost"}),
        "long head": lambda: requests.get(http, headers={"X-Long": "x" * (512 << 10)}),
        "client certificate": lambda: requests.get(https, cert=ca_file()),
        "another authority": another_authority,
        "certificate": certificate,
        "udp": lambda: socket.socket(type=socket.SOCK_DGRAM),
        "listen": lambda: socket.create_server(("", 0)),
        "thread": lambda: threading.Thread(target=int).start(),
        "consumer": lambda: ThreadPoolExecutor().submit(queue.SimpleQueue().get),
        "event loop": lambda: asyncio.run(asyncio.Event().wait()),
        "locale": lambda: locale.setlocale(locale.LC_ALL, "de_DE.UTF-8"),
        "zone": bad_zone,
    }
    messages = {}
    for name, attempt in attempts.items():
        try:
            attempt()
        except Exception as error:
            messages[name] = str(error)
    return messages
