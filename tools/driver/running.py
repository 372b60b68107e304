"""`clave run`."""

from argparse import Namespace

from ...api.array_files import summary, write_arrays
from ...support.errors import InputError
from .jobs import compiled, prepare


def run(arguments: Namespace) -> None:
    if arguments.output and arguments.output.suffix.lower() not in (".npz", ".npy"):
        raise InputError(f"cannot save as {arguments.output}: the name should end in .npz or .npy")
    job = prepare(arguments, arguments.input)
    outputs = compiled(job.model, arguments).run(job.inputs)
    if arguments.output:
        write_arrays(arguments.output, outputs)
    for name, array in outputs.items():
        print(f"{name}: {summary(array)}")
