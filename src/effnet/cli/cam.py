"""`effnet cam`."""

from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from effnet.cli.printing import print_line
from effnet.machine.imports import import_timm_quickly


class CamCommand(TyperCommand):
    """Lets `--images` take every word up to the next option, as a shell's glob needs."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            after_image = words[-2:-1] == ["--images"] or (words and words[-1].startswith("--images="))
            words += ["--images", word] if after_image and not word.startswith("-") else [word]
        return super().parse_args(ctx, words)


def cam(
    models: Annotated[list[str], Argument(help="Run folders, checkpoints, timm names with their tags, or b0 to b7.")],
    images: Annotated[list[str], Option(metavar="FILES...", help="Files, folders, or globs in quotes.")],
    out: Annotated[str, Option(metavar="FILE", help="A .png, .jpg or .pdf file.")] = "cam.png",
    label: Annotated[str | None, Option(metavar="CLASS", help="Default: each model's most probable class.")] = None,
) -> None:
    """Draw where models look: one row an image, one column a model."""
    import_timm_quickly()
    from effnet.inference.cam_figure import draw, plan_figure
    from effnet.models.load import files_of, load_classifier

    sources, path = plan_figure(images, out, [file for model in models for file in files_of(model)])
    draw([(model, load_classifier(model)) for model in models], sources, label, path)
    print_line(f"Wrote {out}")
