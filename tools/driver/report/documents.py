"""A profile for other programs: JSON, Perfetto and a browser."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from ....api.profiling.report import FORMAT_VERSION, Profile
from .tables import headlines, losses


def as_json(profile: Profile, name: str) -> str:
    return json.dumps(_document(profile, name), ensure_ascii=False, indent=1) + "\n"


def as_trace(profile: Profile, name: str) -> str:
    """One typical run, in Chrome's trace format."""
    rows, track = {row.name: row for row in profile.kernels}, {"pid": 1, "tid": 1}
    events: list[dict[str, Any]] = [
        {"ph": "M", "name": f"{level}_name", "args": {"name": title}, **track}
        for level, title in (("process", name), ("thread", profile.device))
    ]
    rate = "GFLOP/s, counting typical sizes" if profile.counted_at else "GFLOP/s"
    for timed in profile.timeline:
        row = rows[timed.kernel]
        facts: dict[str, Any] = {
            "nodes": timed.nodes,
            "schedule": row.schedules[0],
            rate: row.gflops,
        }
        facts |= {"sizes": profile.sizes} if profile.sizes else {}
        times = {"ts": timed.start_us, "dur": timed.duration_us}
        events.append(
            {"ph": "X", "name": row.name, "cat": row.kind, "args": facts, **times, **track}
        )
    return json.dumps({"traceEvents": events}, ensure_ascii=False) + "\n"


def as_html(profile: Profile, name: str) -> str:
    """The page's script builds it from the data, and only ever as text."""
    data = json.dumps(
        _document(profile, name) | {"headlines": headlines(profile), "lost": losses(profile)}
    )
    parts = {
        suffix: Path(__file__).with_name(f"page.{suffix}").read_text("utf-8")
        for suffix in ("html", "css", "js")
    }
    return parts.pop("html").format(data=data.replace("<", "\\u003c"), **parts)


def _document(profile: Profile, name: str) -> dict[str, Any]:
    header = {"format": "clave-profile", "version": FORMAT_VERSION, "model": name}
    return header | dataclasses.asdict(profile)
