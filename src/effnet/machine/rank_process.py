"""The program that launch.py starts for each rank."""

import os
import pickle
import sys
import threading
import traceback
from pathlib import Path

from effnet.errors import EffnetError
from effnet.files import atomic_write
from effnet.machine.imports import claim_process
from effnet.machine.signals import exit_at_once, handling_stop


def _exit_with_launcher() -> None:
    # The pipe closes when the launcher dies. Orphans would keep the run folder locked.
    os.read(0, 1)
    os._exit(1)


def main(folder: Path) -> int:
    claim_process()
    threading.Thread(target=_exit_with_launcher, daemon=True).start()
    try:
        outcome, code = pickle.loads((folder / "work").read_bytes())(), 0
    except EffnetError as error:
        outcome, code = error, error.exit_code
    except Exception:
        traceback.print_exc()
        return 1
    with atomic_write(folder / f"outcome-{os.environ['RANK']}") as file:
        pickle.dump(outcome, file)
    return code


if __name__ == "__main__":
    with handling_stop(exit_at_once):
        sys.exit(main(Path(sys.argv[1])))
