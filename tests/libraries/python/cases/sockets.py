"""TCP and TLS, and mail."""

import asyncio
import hashlib
import json
import select
import smtplib
import socket
import ssl
import urllib.request
from email.message import EmailMessage

import aiosmtplib
import certifi
import requests

from . import ENV, WRONG_NAME, async_failure, failure

HOST = "127.0.0.1"
ECHO, ECHO_TLS, CLOSED = ((HOST, int(ENV[f"{name}_PORT"])) for name in ("ECHO", "ECHO_TLS", "CLOSED"))
SMTP, SMTPS = int(ENV["SMTP_PORT"]), int(ENV["SMTPS_PORT"])


def plain_sockets():
    with socket.create_connection(("localhost", ECHO[1])) as connection:
        idle = select.select([connection], [connection], [], 0) == ([], [connection], [])
        connection.settimeout(0.1)
        waits = [failure(connection.recv, 1)]
        connection.setblocking(False)
        waits.append(failure(connection.recv, 1))
        connection.setblocking(True)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection.sendall(b"one\ntwo\n")
        peeked = connection.recv(1, socket.MSG_PEEK).decode()
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile() as lines:
            read = [connection.getpeername() == ECHO, *lines]
    return [idle, waits, peeked, read, failure(connection.recv, 1), failure(socket.create_connection, CLOSED)]


def tls_sockets():
    def talk(context, name=HOST):
        with context.wrap_socket(socket.create_connection(ECHO_TLS), server_hostname=name) as connection:
            connection.sendall(b"hello")
            return [connection.recv(5).decode(), connection.version(), connection.getpeercert()]

    def refusal(context, name=HOST):
        try:
            talk(context, name)
        except ssl.SSLCertVerificationError as error:
            return error.reason

    older, any_name = ssl.create_default_context(), ssl.create_default_context(cadata=ENV["CA_PEM"])
    older.maximum_version = ssl.TLSVersion.TLSv1_2
    any_name.check_hostname = False
    stranger = ssl.create_default_context(cadata=_a_public_authority())
    return {
        "usual": talk(ssl.create_default_context()),
        "older": talk(older)[1],
        "any name": talk(any_name, "localhost")[0],
        "unverified": talk(ssl._create_unverified_context()),
        "wrong name": refusal(ssl.create_default_context(), "localhost"),
        "another authority": refusal(stranger),
        "no authority": refusal(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)),
        "certificate": hashlib.sha256(ssl.get_server_certificate(ECHO_TLS).encode()).hexdigest(),
        "https": [failure(requests.get, WRONG_NAME), requests.get(f"{WRONG_NAME}/status/200", verify=False).json()],
    }


def _a_public_authority():
    start, end = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"
    return start + certifi.contents().split(start)[1].split(end)[0] + end


async def asyncio_streams():
    async def talk(address, **options):
        reader, writer = await asyncio.open_connection(*address, **options)
        writer.write(sent := bytes(range(256)) * 8000)
        _, received = await asyncio.gather(writer.drain(), reader.readexactly(len(sent)))
        silence = await async_failure(asyncio.wait_for(reader.read(1), 0.05))
        writer.close()
        await writer.wait_closed()
        return [received == sent, silence]

    return await asyncio.gather(
        talk(ECHO),
        talk(ECHO_TLS, ssl=True),
        async_failure(talk(CLOSED)),
        async_failure(talk(ECHO_TLS, ssl=True, server_hostname="localhost")),
    )


def _message(to):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "jobs@example.com", to, "Grüße"
    message.set_content(".Zoë\n")
    return message


def _delivered(to):
    mails = json.load(urllib.request.urlopen(f"{ENV['HTTP_ORIGIN']}/mail/{to}"))
    return [[mail["secure"], mail.get("user"), mail["raw"].replace(to, "TO")] for mail in mails]


def smtplib_mail():
    to, context = f"{ENV['SCRATCH']}@example.com", ssl.create_default_context()
    with smtplib.SMTP(HOST, SMTP) as smtp:
        smtp.send_message(_message(to))
        smtp.starttls(context=context)
        smtp.login("mailer", "hunter2")
        smtp.send_message(_message(to))
        refused = failure(smtp.send_message, _message("refused@example.com"))
    with smtplib.SMTP_SSL(HOST, SMTPS, context=context) as smtp:
        wrong = failure(smtp.login, "mailer", "wrong")
        smtp.send_message(_message(to))
    return [_delivered(to), refused, wrong, failure(smtplib.SMTP, *CLOSED)]


async def aiosmtplib_mail():
    to = f"{ENV['SCRATCH']}@example.com"
    await aiosmtplib.send(_message(to), hostname=HOST, port=SMTP, start_tls=True, username="mailer", password="hunter2")
    await aiosmtplib.send(_message(to), hostname=HOST, port=SMTPS, use_tls=True)
    return _delivered(to)
