"""`effnet export`."""

from typing import Annotated, Literal

from typer import Option

from effnet.cli import options
from effnet.cli.evaluate import ModelName
from effnet.cli.printing import print_json, print_line
from effnet.machine.imports import import_timm_quickly


def export(
    model: ModelName,
    out: Annotated[str, Option(metavar="FILE", help="The file to write.")] = "model.onnx",
    _format: Annotated[Literal["onnx"], Option("--format", case_sensitive=False, help="The file's format.")] = "onnx",
    as_json: options.AsJson = False,
) -> None:
    """Write a model as one ONNX file, checked against PyTorch."""
    import_timm_quickly()
    from effnet.inference.outputs import output_path
    from effnet.models.load import files_of, load_classifier

    path = output_path(out, files_of(model))
    from effnet.inference.export import export_onnx

    result = export_onnx(load_classifier(model), path)
    if as_json:
        print_json(result)
        return
    size, difference = result["bytes"] / 2**20, result["largest_difference"]
    print_line(f"Wrote {out} ({size:.1f} MiB). In onnxruntime its logits are within {difference:.1e} of PyTorch's.")
