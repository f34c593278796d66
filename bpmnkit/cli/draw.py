"""`bpmnkit draw`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bpmnkit.cli.modelling import Model, ProcessId, write
from bpmnkit.diagram import draw
from bpmnkit.parser import read_sources


def command(
    file: Model,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Where to write it: FILE.svg by default, or - to print it.")
    ] = None,
    process: ProcessId = None,
) -> None:
    """Draw a model as SVG, as its author laid it out."""
    ((name, content),) = read_sources(file)
    picture = draw(content, name, process=process)
    if str(output) == "-":
        sys.stdout.buffer.write(picture.encode())
    else:
        write(output or file.with_suffix(".svg"), picture)
