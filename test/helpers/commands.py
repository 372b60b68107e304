"""Running the installed commands, as a user would."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(program, *arguments, cwd=None, stdin=None, **environment):
    return subprocess.run(
        [Path(sys.executable).parent / program, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        input=stdin,
        cwd=cwd,
        env=os.environ | environment,
    )


def output_of(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def error_of(*arguments, **options):
    """The one short message of a command that must fail."""
    result = run(*arguments, **options)
    assert result.returncode > 0, result.stdout
    assert "Traceback" not in result.stderr
    assert 1 <= len(result.stderr.splitlines()) <= 3, result.stderr
    return result.stderr


def call(*command, cwd=None, **environment):
    """What any program prints, if it succeeds."""
    words = list(map(str, command))
    result = subprocess.run(
        words, capture_output=True, text=True, cwd=cwd, env=os.environ | environment
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
