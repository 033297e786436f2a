"""Compile a model's kernels for a GPU that need not be present; print registers, spills and the inner loop's mix.

python scripts/inspect_kernels.py tf_efficientnet_b3 --sm 86 90 --kernels candidates
"""

import argparse
import os

import timm
import torch

from effnet.kernels import offline
from effnet.kernels.compiling import compile_all, model_launches
from effnet.kernels.fuse import fuse, fuse_for_inference
from effnet.kernels.support import interpreted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a timm name")
    parser.add_argument("--sm", type=int, nargs="+", default=[90], help="capabilities: 80 is an A100, 90 an H100")
    parser.add_argument("--side", type=int, help="of the images; by default the model's own")
    parser.add_argument("--kernels", choices=["default", "candidates", "inference"], default="default")
    parser.add_argument("--dtype", choices=["bfloat16", "float32"], default="bfloat16")
    options = parser.parse_args()
    if interpreted():
        parser.error("the interpreter compiles nothing: unset TRITON_INTERPRET")

    with torch.device("meta"):
        model = timm.create_model(options.model)
    inference, candidates = options.kernels == "inference", options.kernels == "candidates"
    fusion = fuse_for_inference(model) if inference else fuse(model, candidates=candidates)
    for name, reason in fusion.plain.items():
        print(f"{name} is not fused: {reason}")
    side = options.side or model.pretrained_cfg["input_size"][-1]
    launches = model_launches(model, getattr(torch, options.dtype), side)
    for capability in options.sm:
        offline.target(capability)
        before = cpu_seconds()
        compile_all(launches)
        print(f"sm_{capability}: {len(launches)} kernels, compiled in {cpu_seconds() - before:.0f} CPU seconds")
        for launch in launches:
            usage = offline.usage(launch.compile())
            loop = usage.inner_loop
            print(launch.describe())
            print(f"  {usage.registers} registers, {usage.stack_bytes} bytes spilled, {usage.shared_bytes} shared")
            print(f"  {loop.total()} instructions in the inner loop: {dict(loop.most_common(8))}")


def cpu_seconds() -> float:
    """Of this process and of the assembler that it starts."""
    return sum(os.times()[:4])


if __name__ == "__main__":
    main()
