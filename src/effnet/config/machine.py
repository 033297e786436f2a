"""A config says where and how a recipe runs."""

from typing import Literal

from pydantic import Field

from effnet.config.base import Section


class Machine(Section):
    accelerator: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """`auto` is CUDA where there is a GPU, else the CPU."""
    devices: int | None = Field(None, ge=1, le=1024)
    """Processes on each machine. Unset: what torchrun or SLURM started, else one for each visible GPU."""
    nodes: int | None = Field(None, ge=1)
    """If set, the run refuses to start on another number of machines."""
    precision: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    """`auto` is bf16 on a GPU that has it, fp16 with loss scaling on older ones, and fp32 elsewhere."""
    device_batch: int | None = Field(None, ge=1)
    """The most images in one forward pass. Unset: the most that fit, up to `batch_norm.batch`."""
    activation_checkpointing: Literal["auto", "always", "never"] = "auto"
    """`auto` recomputes activations only where batch norm would otherwise see too few images."""
    kernels: Literal["auto", "fused", "candidate", "plain"] = "auto"
    """`auto` is the fused kernels on a GPU. `fused` also asks for them on a CPU, under Triton's interpreter.
    `candidate` adds to `fused` the kernels that have not yet been timed on a GPU."""
    compile: Literal["auto", "always", "never"] = "auto"
    """`auto` uses torch.compile on a GPU when the run is long enough to repay it."""
    workers: int | None = Field(None, ge=0, le=1024)
    """Decoding processes for each rank. Unset: its share of the cores on a GPU, a quarter of that on a CPU."""
    threads: int | None = Field(None, ge=1, le=1024)
    """PyTorch threads for each rank. Unset: its share of the cores."""
    timeout_minutes: float = Field(30, gt=0)
    """How long a rank waits for the others, or for a batch, before it gives up."""


class Logging(Section):
    every_steps: int = Field(50, ge=1)
    """Steps between rows of metrics.jsonl. The end of an epoch writes one too."""
    wandb: Literal["auto", "offline", "disabled"] = "auto"
    """`auto` is online if W&B has a key, else offline."""
    project: str | None = None
    """The W&B project. Unset: WANDB_PROJECT, else `effnet`."""
    group: str | None = None
    """The W&B group. A study or search gives its own name. Unset: the recipe's name."""
    upload_images: bool = False
    """Also send augmented samples, worst mistakes and activation maps to W&B. They show your images."""
    report: bool = True
    """Write report.html into the run folder when the run ends."""


class Checkpoint(Section):
    every_minutes: float = Field(10, gt=0)
    """The longest time between checkpoints. The end of an epoch writes one too."""


class Config(Section):
    description: str = ""
    machine: Machine = Machine()
    logging: Logging = Logging()
    checkpoint: Checkpoint = Checkpoint()
