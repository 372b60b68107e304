"""`clave op`, `devices`, `cache` and `completion`."""

import difflib
from argparse import Namespace

import shtab

from ...runtime import cache as kernel_cache
from ...support.errors import InputError
from .arguments import build_parser


def op(arguments: Namespace) -> None:
    from ..reference import all_ops, description, first_line, op_facts

    ops = all_ops()
    if arguments.list or not arguments.name:
        print("\n".join(f"{name:<22}{first_line(description(op))}" for name, op in ops.items()))
        return
    name = arguments.name.strip().lower().replace("-", "_")
    name = name if "." in name else f"graph.{name}"
    if name not in ops:
        close = difflib.get_close_matches(name, ops, n=1, cutoff=0.75)
        hint = f"did you mean {close[0]}?" if close else "clave op --list shows them all"
        raise InputError(f"there is no op {arguments.name!r}; {hint}")
    facts = "\n".join(f"{title}: {fact}" for title, fact in op_facts(ops[name]).items())
    print(f"{name}\n\n{description(ops[name])}\n\n{facts}".strip())


def devices(arguments: Namespace) -> int | None:
    from ...runtime.devices import choose_device, list_devices

    if arguments.check:
        from .checking_device import check_device

        return check_device(choose_device(wanted=arguments.device))
    for index, device in enumerate(list_devices()):
        memory = f"{device.handle.global_mem_size / 2**30:.1f} GiB"
        units = device.description.compute_units
        print(f"{index}: {device.kind.upper()} {device}, {units} units, {memory}")
        if device.likely_features:
            from ...api.features import described

            print(f"   Features that work: {', '.join(described(device).features) or 'none'}")
    print(f"Default: {list_devices().index(choose_device(wanted=arguments.device))}")
    return None


def cache(arguments: Namespace) -> None:
    sizes = [entry.stat().st_size for entry in kernel_cache.entries()]
    if is_clearing := arguments.action == "clear":
        kernel_cache.clear()
    contents = f"{len(sizes)} built programs, {sum(sizes) / 1e6:.1f} MB"
    print(f"{kernel_cache.cache_folder()}: {'removed ' if is_clearing else ''}{contents}")


def completion(arguments: Namespace) -> None:
    print(shtab.complete(build_parser(), arguments.shell))
