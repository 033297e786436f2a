"""The templates, and how they write values. Every value is escaped."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from effnet.data.wording import counted, printable
from effnet.reporting.published import METRICS


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_as_text
    )
    environment.filters |= {"number": _number, "score": _score, "short": _short, "duration": _duration}
    environment.filters |= {"setting": _setting, "counted": counted}
    script = (files(__package__) / "templates/tables.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals |= {"METRICS": METRICS, "script": Markup(script), "script_digest": digest}
    return environment


def _as_text(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _number(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:,.5g}"
    return "" if value is None else str(value)


def _score(value: float | None) -> str:
    return f"{value:.2f}" if isinstance(value, int | float) else ""


def _short(value: int) -> str:
    size, letter = next((each for each in ((1e9, " G"), (1e6, " M"), (1e3, " k")) if value >= each[0]), (1, ""))
    return f"{value / size:.3g}{letter}"


def _duration(seconds: float) -> str:
    size, unit = next((each for each in ((3600, "h"), (60, "min")) if seconds >= each[0]), (1, "s"))
    return f"{seconds / size:,.1f} {unit}"


def _setting(value: Any) -> str:
    return "unset" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
