"""The run folder: its lock, and what it says about an earlier start."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from effnet.config.load import dump_recipe
from effnet.config.recipe import Recipe
from effnet.errors import EffnetError, InputError
from effnet.files import PARTIAL_SUFFIX, write_text
from effnet.machine.console import say
from effnet.models.store import DamagedFile, read_checkpoint, write_checkpoint
from effnet.reporting.run_files import RUN_FORMAT as RUN_FORMAT
from effnet.reporting.run_files import RunFiles

RECIPE_HEADER = "# Written by effnet. To repeat this run: effnet train THIS_FILE --out NEW_FOLDER\n"
SECONDS_FOR_KILLED_RUN_TO_EXIT = 2


class FolderInUse(InputError):
    pass


class RunFolder(RunFiles):
    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when its process dies, so a killed run never leaves a stale one."""
        lock = self._lock(SECONDS_FOR_KILLED_RUN_TO_EXIT)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise FolderInUse(
                f"Another process is training in {self.path}. Stop it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}. Choose another --out.") from None
        try:
            yield
        finally:
            lock.release()

    def is_in_use(self) -> bool:
        try:
            with self._lock(0):
                return False
        except Timeout:
            return True

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise EffnetError(
                f"Cannot write to {self.path}: {error.strerror or error}. The last checkpoint, if any, is intact. "
                "Free some space or restore access, and run the same command again."
            ) from error

    def start(self, recipe: Recipe) -> None:
        with self.writing():
            results = (self.result, self.details, self.report, self.model / "*")
            for own in (self.recipe, self.metrics, self.last, self.best, *results):
                for partial in own.parent.glob(f"{own.name}.*{PARTIAL_SUFFIX}"):
                    partial.unlink()
            write_text(self.recipe, RECIPE_HEADER + dump_recipe(recipe))

    def require_unused(self) -> None:
        """For a folder with nothing to resume: whatever it holds must not be worth keeping."""
        ours = self.recipe.is_file() and self.recipe.read_bytes().startswith(RECIPE_HEADER.encode())
        at_risk = [self.model, *self.path.glob("*.ckpt.damaged"), *([] if ours else [self.recipe, self.metrics])]
        # A first best.ckpt is written a moment before the first last.ckpt.
        if not ours or self._validations() > 1:
            at_risk.append(self.best)
        if found := [path.name for path in at_risk if path.exists()]:
            raise InputError(
                f"{self.path} holds {', '.join(found)} but no checkpoint to resume from. "
                "Choose another --out, or remove the folder to start again."
            )

    def newest_checkpoint(self) -> tuple[Path, dict[str, Any]] | None:
        """Falls back to the one before if the last is damaged. Changes nothing on disk."""
        damage = []
        for path in (self.last, self.previous):
            if path.exists():
                try:
                    content = read_checkpoint(path)
                except DamagedFile as error:
                    damage.append(str(error))
                    continue
                if damage:
                    say(f"{damage[0]} Using {path.name}, from step {content['step']:,}.")
                return path, content
        if damage:
            raise InputError(f"{' '.join(damage)} Restore a copy, or choose another --out to start again.")
        return None

    def promote(self, path: Path) -> None:
        """Makes the checkpoint that is resumed the last one, and keeps a damaged one aside."""
        if path != self.last:
            with self.writing():
                if self.last.exists():
                    self.last.replace(self.last.with_name("last.ckpt.damaged"))
                path.replace(self.last)

    def write_last(self, content: dict[str, Any]) -> None:
        if self.last.exists():
            self.previous.unlink(missing_ok=True)
            with suppress(OSError):  # Without hard links there is no spare, but last.ckpt is as safe.
                os.link(self.last, self.previous)
        write_checkpoint(self.last, content)

    def discard_weights(self) -> None:
        """For the many runs of which only the score is needed again. Their weights would fill a disk."""
        for checkpoint in (self.last, self.previous, self.best):
            checkpoint.unlink(missing_ok=True)
        shutil.rmtree(self.model, ignore_errors=True)

    def _lock(self, seconds_to_wait: float) -> BaseFileLock:
        return FileLock(self.path / ".lock", timeout=seconds_to_wait)

    def _validations(self) -> int:
        return self.metrics.read_bytes().count(b'"val/top1"') if self.metrics.is_file() else 0
