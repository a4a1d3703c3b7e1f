"""Static HTML pages: one layout for the team's report and for the studies."""

from waitlist_adapters.reporting.html import HtmlPages

__all__ = ["HtmlPages"]
