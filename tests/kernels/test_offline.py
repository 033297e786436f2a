"""The kernels through Triton's real compiler, for four cards. It refuses much that the interpreter runs."""

import json
import os
import subprocess
import sys

import pytest

pytest.importorskip("triton")

SHARED_BYTES = {80: 163 * 1024, 86: 99 * 1024, 89: 99 * 1024, 90: 227 * 1024}  # for one program


def test_precompiling_builds_all_that_a_step_launches_and_it_fits_the_card(tmp_path, pytestconfig):
    environment = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", "tests.kernels.compile_offline"]
    done = subprocess.run(command, env=environment, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    cases = json.loads(done.stdout)
    assert [case["sm"] for case in cases] == [80, 90, 86, 89]
    for case in cases:
        assert (case["ahead"], case["late"]) == (len(case["kernels"]), [])
        assert case["kernels"]
        for name, kernel in case["kernels"].items():
            assert kernel["spilled"] <= (32 if name.startswith("project") else 0), name
            assert kernel["shared"] <= SHARED_BYTES[case["sm"]], name
