"""Writes the reference of all settings from their schema: python scripts/settings_reference.py > docs/settings.md"""

import json
from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from effnet.config.base import Section
from effnet.config.machine import Config
from effnet.config.recipe import Recipe

INTRODUCTION = """# Settings

A recipe says what to train, and a config says where. Give any key on the command line as `key.path=value`, or in a
YAML file, nested or dotted. A file may start from another with `extends: NAME_OR_PATH`. Later values win.

```yaml
# effnet train mine.yaml --data photos/
extends: b3
schedule: {epochs: 90}
optimizer: {name: adamw, lr: 1e-3}
```

A settings file may have up to 1 MB, 100,000 values and 32 levels. The defaults below are the schema's; the shipped
recipes set their own. `scripts/settings_reference.py` writes this page."""


def rows(schema: type[Section], prefix: str = "") -> Iterator[str]:
    for name, field in schema.model_fields.items():
        if isinstance(field.default, Section):
            yield from rows(type(field.default), f"{prefix}{name}.")
            continue
        default = "unset" if field.default is None else f"`{json.dumps(field.default)}`"
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        meaning = [f"One of {', '.join(f'`{choice}`' for choice in choices)}."] * bool(choices)
        yield f"| `{prefix}{name}` | {default} | {' '.join([*meaning, *(field.description or '').split()])} |"


def page() -> str:
    tables = [
        "\n".join([f"## {schema.__name__}\n", "| Key | Default | Meaning |", "|---|---|---|", *rows(schema)])
        for schema in (Recipe, Config)
    ]
    return "\n\n".join([INTRODUCTION, *tables])


if __name__ == "__main__":
    print(page())
