"""The HTML report: one file that needs no network, and reads without its script."""

from toolsift.authoring.report.page.render import Page, render

__all__ = ["Page", "render"]
