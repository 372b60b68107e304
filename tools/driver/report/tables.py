"""A profile for a terminal."""

from collections.abc import Sequence

from ....api.profiling.report import Profile, Row
from ....support.size_ranges import listed_sizes

SHOWN_NODES = 2


def as_text(profile: Profile, name: str) -> str:
    lines = [f"{title:<10}{fact}" for title, fact in {"Model": name, **headlines(profile)}.items()]
    if profile.kernels:
        lines += ["", *_table("kernel", profile.kernels), "", *_table("kind", profile.kinds)]
    if profile.losses:
        lines += ["", "Most time lost against the ceilings:", *(f"  {x}" for x in losses(profile))]
    return "\n".join(lines) + "\n"


def losses(profile: Profile) -> list[str]:
    return [
        f"{each.name}: {each.ms:.3f} ms, or {each.share:.0%} of the time"
        + (f" ({each.reason})" if each.reason else "")
        for each in profile.losses
    ]


def headlines(profile: Profile) -> dict[str, str]:
    spread = "middle half {:.3f} to {:.3f}, all {:.3f} to {:.3f}"
    spread = spread.format(*profile.quartiles_ms, *profile.range_ms)
    transfers = "with" if profile.with_transfers else "without"
    facts = {
        "Device": profile.device,
        "Compile": f"{profile.compile_s:.1f} s",
        "Run": f"{profile.median_ms:.3f} ms median of {profile.iterations} ({spread})",
        "Rate": f"{profile.inferences_per_s:.1f} inferences/s, {transfers} host transfers",
    }
    if profile.sizes:
        facts["Sizes"] = listed_sizes(profile.sizes)
    if profile.counted_at:
        facts["Caution"] = (
            "GFLOP/s, GB/s and ceilings count the work at the typical sizes "
            f"({listed_sizes(profile.counted_at)}), not this run's"
        )
    if ceilings := profile.ceilings:
        overhead = f"{profile.launch_overhead_ms:.3f} ms of overhead between them"
        empty = f"an empty one takes {ceilings.launch_us:.1f} µs"
        memory = profile.memory_bytes
        parts = ", ".join(f"{part} {size / 1e6:.1f}" for part, size in memory.items())
        others = (f"{x:.0f} for {unit}" for unit, x in profile.unit_gflops.items() if unit != "f32")
        rates = f"{ceilings.gflops:.0f} GFLOP/s" + (f" ({x})" if (x := ", ".join(others)) else "")
        facts |= {
            "Launches": f"{len(profile.timeline)}, with {overhead}; {empty}",
            "Memory": f"{sum(memory.values()) / 1e6:.1f} MB on the device ({parts})",
            "Ceilings": f"{rates} and {ceilings.gb_per_s:.0f} GB/s, measured",
        }
    return facts


def _table(title: str, rows: Sequence[Row]) -> list[str]:
    header = [title, "calls", "ms", "share", "GFLOP/s", "GB/s", "ceiling", "schedule", "nodes"]
    cells = [header, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return [
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, "<>>>>>><<", widths)
        ).rstrip()
        for row in cells
    ]


def _cells(row: Row) -> list[str]:
    """The JSON and the page have all the nodes, and each schedule's parameters."""
    schedules = dict.fromkeys(schedule.partition(",")[0] for schedule in row.schedules)
    more = len(row.nodes) - SHOWN_NODES
    return [
        row.name,
        str(row.calls),
        f"{row.ms:.3f}",
        f"{row.share:.1%}",
        f"{row.gflops:.1f}",
        f"{row.gb_per_s:.1f}",
        f"{row.of_ceiling:.0%}",
        "+".join(schedules),
        ", ".join(map(repr, row.nodes[:SHOWN_NODES])) + (f" and {more} more" if more > 0 else ""),
    ]
