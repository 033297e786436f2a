"""Opening a data set, whatever its layout."""

import os
from collections.abc import Callable
from pathlib import Path

from effnet.data.cache import Stamps, cached_index
from effnet.data.index import DataIndex
from effnet.data.named import NAMED, find_named
from effnet.data.sources import digits, hub, layouts, named_copies
from effnet.data.sources.build import build_index
from effnet.data.sources.scan import Listing, Scan
from effnet.data.sources.tree import DiskFolder, Folder
from effnet.errors import InputError

DEMO = "demo:digits"


def open_data(source: str, *, rescan: bool = False) -> DataIndex:
    """The index of a path, of `hf://owner/name`, of `DEMO` or, where no such path exists, of a name in `NAMED`.

    `rescan` lists the files again even if the index is cached.
    """
    if source == DEMO:
        return _index(Path("demo:"), DEMO, digits.read, rescan)
    if (name := find_named(source)) and not os.path.lexists(source):
        return open_named(name, None, rescan=rescan)
    return _open_path(source, None, rescan)


def open_named(name: str, path: str | None, *, rescan: bool = False) -> DataIndex:
    """The index of `NAMED[name]`: of the copy at `path` or, given none, of `data/NAME` or else a download."""
    path = named_copies.default_copy(name) if path is None else path
    index = _open_path(path, name, rescan)
    named_copies.refuse_another(name, path, index)
    return index


def require_present(source: str | None, name: str | None) -> None:
    """Refuses a path at which there is nothing. `name` is the data set in `NAMED` that it is a copy of."""
    if source is None or hub.is_hub_name(source) or (not name and (source == DEMO or find_named(source))):
        return
    if not os.path.exists(os.path.expanduser(source)):  # noqa: PTH110, PTH111 - unlike pathlib's, these never raise
        names = "" if name else f" Known names are {', '.join(NAMED)}."
        raise InputError(
            f"There is no file or folder '{source}' (looked from {Path.cwd()}). Check the path. "
            f"For a data set on the Hugging Face hub, write hf://owner/name.{names}"
        )


def _open_path(source: str, name: str | None, rescan: bool) -> DataIndex:
    require_present(source, name)
    path = hub.download(source) if hub.is_hub_name(source) else Path(os.path.expanduser(source))  # noqa: PTH111
    # A link to a file keeps its own name, which tells its kind.
    root, file = (path.resolve(), "") if path.is_dir() else (path.parent.resolve(), path.name)

    def find(scan: Scan) -> Listing:
        folder: Folder = DiskFolder(scan)
        if name:
            scan.label_column = NAMED[name].label_column
            folder = folder if file else named_copies.own_folder(name, folder)
        listing = layouts.recognise_file(folder, file) if file else layouts.recognise(folder)
        return named_copies.with_official_splits(name, listing) if name else listing

    return _index(root, f"{name or ''}{root / file}", find, rescan)


def _index(root: Path, key: str, find: Callable[[Scan], Listing], rescan: bool) -> DataIndex:
    def build(folder: Path) -> tuple[DataIndex, Stamps]:
        scan = Scan(root)
        return build_index(find(scan), scan, folder), scan.stamps

    return cached_index(root, key, build, rescan)
