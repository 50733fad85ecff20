"""A result as files: result.json, runs.csv and a page with pictures."""

from fewrun.report.folder import draw_scene, write

__all__ = ["draw_scene", "write"]
