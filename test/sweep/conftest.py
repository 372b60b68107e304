from collections import Counter, defaultdict


def pytest_terminal_summary(terminalreporter):
    """Adds up the counts that the tests have recorded, by judge."""
    totals = defaultdict(Counter)
    for report in terminalreporter.getreports("passed"):
        for judge, counts in dict(report.user_properties).get("sweep", {}).items():
            totals[judge].update(counts)
    for judge, counts in totals.items():
        listed = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
        terminalreporter.write_line(f"Combinations beside {judge}: {listed}")
