"""A profile as tables, as JSON, as a trace and as a page. Each also takes the model's name."""

from .documents import as_html, as_json, as_trace
from .tables import as_text

__all__ = ["as_html", "as_json", "as_text", "as_trace"]
