"""Run by test_offline.py in a process without the interpreter. Prints a JSON list with one entry for each case."""

import json

import torch
import triton

from effnet.kernels import blocks, offline
from effnet.kernels.fuse import precompile
from effnet.kernels.launches import Launch
from tests.kernels.helpers import fused_copy, inference_copy, make_block, make_input, make_network, step


def compile_and_step(capability, model, dtype, side, channels):
    """Precompile, then take steps in which each launch asks Triton for its kernel but does not start it."""
    compiled, usages = [], {}

    def look_up(launch):
        arguments = (*launch.inputs, *launch.outputs, *launch.sizes)
        kernel = launch.kernel.run(*arguments, grid=launch.grid, warmup=True, **launch.constants)
        if launch.describe() not in usages:
            usage = offline.usage(kernel)
            usages[launch.describe()] = {"spilled": usage.stack_bytes, "shared": usage.shared_bytes}
        return launch.outputs

    Launch.run = look_up
    triton.knobs.runtime.jit_cache_hook = lambda **details: compiled.append(details["repr"])
    offline.target(capability)
    precompile(model, dtype, side)
    ahead = len(compiled)
    for images in (2, 16):
        x = make_input(images, side, side, channels).to(dtype)
        autocast = dtype if dtype == torch.bfloat16 else None
        if model.training:
            step(model, x, autocast=autocast)
        else:
            with torch.no_grad():
                model(x)
    return {"sm": capability, "ahead": ahead, "late": compiled[ahead:], "kernels": usages}


if __name__ == "__main__":
    blocks._INTERPRETED = True  # Lets CPU tensors reach the launches.
    cases = [
        (80, fused_copy(make_block(3, 2, expands=False, channels=24, pad_type="same")), torch.float32, 7, 24),
        (90, fused_copy(make_block(5, 1, channels=32)), torch.bfloat16, 7, 32),
        (86, fused_copy(make_network(first="ds_r1_k3_s1_e1_c112_se0.25"), candidates=True), torch.bfloat16, 4, 3),
        (89, inference_copy(make_block(3, 1, channels=136).eval()), torch.bfloat16, 2, 136),
    ]
    print(json.dumps([compile_and_step(*case) for case in cases]))
