"""Amounts as people type them. What could be read in two ways is refused."""

import re
from decimal import Decimal

from pydantic import ByteSize, TypeAdapter

from effnet.errors import InputError

_AMOUNT = re.compile(r"((?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*([a-zµμ ]*)", re.ASCII)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_COUNT_UNIT = re.compile(r"([kmgbt]?) *(?:macs?|madds?|params?|parameters)?")
_COUNTS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "b": 10**9, "t": 10**12}
_SECONDS = {"s": "1", "sec": "1", "seconds": "1", "ms": "1e-3", "us": "1e-6", "µs": "1e-6", "μs": "1e-6"}
_FEWEST_BARE_BYTES = 2**20


def parse_count(text: str) -> int:
    """Multiply-adds or parameters: `2G`, `400M`, `2e9`, `2 GMACs`, `5,300,000`."""
    advice = "Write a count like 400M, 2G or 2e9."
    number, unit = _split(text, advice)
    if "flop" in unit:
        raise InputError(
            f"'{text}' is ambiguous: some count one FLOP to a multiply-add, as the paper does, and some two. "
            "Give multiply-adds, like 2G."
        )
    if not (match := _COUNT_UNIT.fullmatch(unit)):
        raise InputError(f"'{text}' has the unknown unit '{unit}'. {advice}")
    count = number * _COUNTS[match[1]]
    if count != int(count):
        raise InputError(f"'{text}' is not a whole number. {advice}")
    return int(count)


def parse_bytes(text: str) -> int:
    """`8GiB`, `512MiB` or `8 gb`. GB and G are 10^9 bytes, and GiB is 2^30."""
    advice = "Write memory like 8GiB or 512MiB."
    number, unit = _split(text, advice)
    if not unit and number < _FEWEST_BARE_BYTES:
        raise InputError(f"'{text}' has no unit. {advice}")
    if not re.fullmatch(r"([kmgt](i?b)?|b)?", unit):
        raise InputError(f"'{text}' has the unknown unit '{unit}'. {advice}")
    # ByteSize alone would read `1,5GB` as one byte.
    return int(number * TypeAdapter(ByteSize).validate_python(f"1{unit}"))


def parse_seconds(text: str) -> float:
    """`20ms` or `0.1 s`."""
    advice = "Write a time like 20ms or 0.1s."
    number, unit = _split(text, advice)
    if unit not in _SECONDS:
        raise InputError(f"'{text}' has {f'the unknown unit {unit!r}' if unit else 'no unit'}. {advice}")
    return float(number * Decimal(_SECONDS[unit]))


def _split(text: str, advice: str) -> tuple[Decimal, str]:
    plain = " ".join(text.lower().split())
    if _THOUSANDS.fullmatch(plain):  # Before a unit, as in 1,500G, the comma could be a decimal one.
        plain = plain.replace(",", "")
    if not (match := _AMOUNT.fullmatch(plain)) or not Decimal(match[1]):
        raise InputError(f"Cannot read '{text}' as an amount above zero. {advice}")
    return Decimal(match[1]), match[2]
