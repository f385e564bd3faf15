"""CPython takes PBKDF2 from OpenSSL, which the sandbox lacks. Logging in to Postgres needs it."""

import hashlib
import hmac


def install() -> None:
    vars(hashlib).update(pbkdf2_hmac=staticmethod(pbkdf2_hmac))


def pbkdf2_hmac(hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: int | None = None) -> bytes:
    """RFC 8018, section 5.2."""
    keyed = hmac.new(bytes(memoryview(password)), digestmod=hash_name)
    length = keyed.digest_size if dklen is None else dklen
    if iterations < 1:
        raise ValueError("iteration value must be greater than 0.")
    if length < 1:
        raise ValueError("key length must be greater than 0.")

    key = b""
    while len(key) < length:
        link = bytes(memoryview(salt)) + (len(key) // keyed.digest_size + 1).to_bytes(4)
        block = 0
        for _ in range(iterations):
            mac = keyed.copy()
            mac.update(link)
            link = mac.digest()
            block ^= int.from_bytes(link)
        key += block.to_bytes(keyed.digest_size)
    return key[:length]
