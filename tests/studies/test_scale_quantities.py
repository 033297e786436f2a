import pytest

from effnet.errors import InputError
from effnet.studies.quantities import parse_bytes, parse_count, parse_seconds


@pytest.mark.parametrize(
    ("parse", "texts", "amount"),
    [
        (parse_count, ["2G", "2g", " 2 GMACs ", "2e9", "2000M", "2B", "2_000_000_000", ".002T"], 2_000_000_000),
        (parse_count, ["5,300,000", "5.3M", "5.3m params", "5300 k"], 5_300_000),
        (parse_bytes, ["8GiB", "8 gib", "8192MiB", "8\N{NO-BREAK SPACE}GiB", "8589934592"], 8 * 1024**3),
        (parse_bytes, ["8 gb", "8G", "8e3MB"], 8_000_000_000),
        (parse_seconds, ["20ms", "20 MS", "0.02 s", "20000us", "20000µs"], 0.02),
    ],
)
def test_amounts_are_read_as_people_write_them(parse, texts, amount):
    assert [parse(text) for text in texts] == [amount] * len(texts)


@pytest.mark.parametrize(
    ("parse", "texts"),
    [
        (parse_count, ["", "G", "0", "-2G", "1,5G", "1,500G", "5.3", "2 GFLOPs", "2GiB", "nan", "inf", "1e999"]),
        (parse_bytes, ["8", "1,5GB", "8 Gbit", "8 GiB free", "0GiB"]),
        (parse_seconds, ["20", "20m", "0ms", "1,5s"]),
    ],
)
def test_what_is_ambiguous_or_no_amount_is_refused_by_name(parse, texts):
    for text in texts:
        with pytest.raises(InputError, match=f"'{text}'"):
            parse(text)
