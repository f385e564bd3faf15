"""An X.509 certificate (RFC 5280) as the dictionary that `getpeercert` returns. The host has verified it."""

import ipaddress
from datetime import datetime
from typing import Any

# By their object identifiers, in DER.
_ATTRIBUTES = {
    "550403": "commonName",
    "550405": "serialNumber",
    "550406": "countryName",
    "550407": "localityName",
    "550408": "stateOrProvinceName",
    "550409": "streetAddress",
    "55040a": "organizationName",
    "55040b": "organizationalUnitName",
    "55040f": "businessCategory",
    "550411": "postalCode",
    "550461": "organizationIdentifier",
    "2a864886f70d010901": "emailAddress",
    "0992268993f22c640119": "domainComponent",
    "2b0601040182373c020101": "jurisdictionLocalityName",
    "2b0601040182373c020102": "jurisdictionStateOrProvinceName",
    "2b0601040182373c020103": "jurisdictionCountryName",
}
_ALTERNATIVE_NAMES, _REVOCATION_LISTS, _AUTHORITY_ACCESS = "551d11", "551d1f", "2b06010505070101"
_ACCESS_METHODS = {"2b06010505073001": "OCSP", "2b06010505073002": "caIssuers"}

# Tags.
_VERSION, _EXTENSIONS, _UTC_TIME, _CONSTRUCTED = 0xA0, 0xA3, 0x17, 0x20
_EMAIL, _DNS, _URI, _ADDRESS = 0x81, 0x82, 0x86, 0x87
_ENCODINGS = {0x14: "latin-1", 0x1C: "utf-32-be", 0x1E: "utf-16-be"}

Element = tuple[int, bytes]


def describe(der: bytes) -> dict[str, Any]:
    fields = _elements(_contents(_contents(der)[0])[0])
    version = _contents(fields.pop(0)[1])[0][0] + 1 if fields[0][0] == _VERSION else 1
    serial, _, issuer, validity, subject = (content for _, content in fields[:5])
    not_before, not_after = map(_time, _elements(validity))
    described: dict[str, Any] = {
        "subject": _name(subject),
        "issuer": _name(issuer),
        "version": version,
        "serialNumber": (serial.lstrip(b"\0") or b"\0").hex().upper(),
        "notBefore": not_before,
        "notAfter": not_after,
    }
    for extension in _contents(_contents(fields[-1][1])[0]) if fields[-1][0] == _EXTENSIONS else []:
        identifier, *_, value = _contents(extension)
        if identifier.hex() == _ALTERNATIVE_NAMES:
            described["subjectAltName"] = tuple(map(_alternative_name, _elements(_contents(value)[0])))
        elif identifier.hex() == _REVOCATION_LISTS:
            described["crlDistributionPoints"] = _uris(value)
        elif identifier.hex() == _AUTHORITY_ACCESS:
            for access in _contents(_contents(value)[0]):
                if key := _ACCESS_METHODS.get(_contents(access)[0].hex()):
                    described[key] = described.get(key, ()) + _uris(access)
    return described


def split(der: bytes) -> list[bytes]:
    """Certificates that follow each other."""
    certificates, start = [], 0
    while start < len(der):
        end = _bounds(der, start)[1]
        certificates.append(der[start:end])
        start = end
    return certificates


def _bounds(der: bytes, at: int) -> tuple[int, int]:
    """Of the content of the element that starts there."""
    length, start = der[at + 1], at + 2
    if length & 0x80:
        length, start = int.from_bytes(der[start : start + (length & 0x7F)]), start + (length & 0x7F)
    return start, start + length


def _elements(der: bytes) -> list[Element]:
    return [(element[0], element[_bounds(element, 0)[0] :]) for element in split(der)]


def _contents(der: bytes) -> list[bytes]:
    return [content for _, content in _elements(der)]


def _name(der: bytes) -> tuple[tuple[tuple[str, str], ...], ...]:
    return tuple(tuple(map(_attribute, _contents(group))) for group in _contents(der))


def _attribute(der: bytes) -> tuple[str, str]:
    (_, identifier), (tag, value) = _elements(der)
    return _ATTRIBUTES.get(identifier.hex()) or _dotted(identifier), value.decode(_ENCODINGS.get(tag, "utf-8"))


def _dotted(identifier: bytes) -> str:
    numbers = [0]
    for byte in identifier:
        numbers[-1] = numbers[-1] << 7 | byte & 0x7F
        numbers += [0] * (byte < 0x80)
    first = min(numbers[0] // 40, 2)
    return ".".join(map(str, [first, numbers[0] - 40 * first, *numbers[1:-1]]))


def _time(element: Element) -> str:
    tag, digits = element
    century = "" if tag != _UTC_TIME else "20" if digits < b"50" else "19"
    moment = datetime.strptime(century + digits.decode(), "%Y%m%d%H%M%SZ")
    return f"{moment:%b} {moment.day:2} {moment:%H:%M:%S %Y} GMT"


def _alternative_name(element: Element) -> tuple[str, str]:
    tag, value = element
    if tag == _ADDRESS:
        address = ipaddress.ip_address(value)
        groups = (f"{int(group, 16):X}" for group in address.exploded.split(":"))
        return "IP Address", str(address) if address.version == 4 else ":".join(groups)
    kind = {_EMAIL: "email", _DNS: "DNS", _URI: "URI"}.get(tag)
    return (kind, value.decode("latin-1")) if kind else ("othername", "<unsupported>")


def _uris(der: bytes) -> tuple[str, ...]:
    found: tuple[str, ...] = ()
    for tag, content in _elements(der):
        found += _uris(content) if tag & _CONSTRUCTED else (content.decode("latin-1"),) * (tag == _URI)
    return found
