"""The files that mark the folder of a search or study."""

from pathlib import Path

from effnet.errors import InputError

STUDY_FORMAT = 1
STUDY_FILE = "study.json"
TRIALS_FILE = "trials.db"


def holds_study(folder: Path) -> bool:
    return (folder / STUDY_FILE).is_file() or (folder / TRIALS_FILE).is_file()


def refuse_unfinished(folder: Path) -> None:
    if (folder / TRIALS_FILE).is_file() and not (folder / STUDY_FILE).is_file():
        raise InputError(f"{folder} is an unfinished search or study. The command that began it continues it.")
