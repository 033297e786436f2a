"""The study.json of a study or search: its notes, figures and tables."""

import base64
from pathlib import Path

from pydantic import BaseModel

from effnet.reporting.stored_run import read_stored
from effnet.reporting.study_files import STUDY_FILE, refuse_unfinished

MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".svg": "image/svg+xml"}


class Figure(BaseModel):
    file: str
    caption: str = ""
    address: str | None = None
    """The file as a data: address. None if it is not a picture inside the study's folder."""


class Table(BaseModel):
    title: str = ""
    columns: list[str]
    rows: list[list[str | bool | int | float | None]]


class StoredStudy(BaseModel):
    kind: str
    name: str
    title: str = ""
    notes: list[str] = []
    figures: list[Figure] = []
    tables: list[Table] = []


def read_study(folder: Path) -> StoredStudy:
    refuse_unfinished(folder)
    study = read_stored(folder / STUDY_FILE, StoredStudy)
    for figure in study.figures:
        figure.address = _embedded(folder, figure.file)
    return study


def _embedded(folder: Path, name: str) -> str | None:
    try:
        path = (folder / name).resolve()
        if not (path.is_relative_to(folder.resolve()) and path.is_file()):
            return None
        return f"data:{MEDIA_TYPES[path.suffix.lower()]};base64,{base64.b64encode(path.read_bytes()).decode()}"
    except (OSError, ValueError, KeyError, RuntimeError):
        return None
