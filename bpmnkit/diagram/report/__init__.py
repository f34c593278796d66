"""One self-contained HTML page that shows diagrams with their coverage, their problems and runs to step through."""

from bpmnkit.diagram.report.data import Coverage, Frame, ModelFile, Problem, Ref, Report, Run
from bpmnkit.diagram.report.page import render_report

__all__ = ["Coverage", "Frame", "ModelFile", "Problem", "Ref", "Report", "Run", "render_report"]
