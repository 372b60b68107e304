"""Small, random changes to files: to their bytes, and to the structure that a reader sees."""

import copy
import math
import re

import numpy as np

EDGES = 0, 1, -1, 2, 3, -2, 7, 64, 10**5, 10**9, 2**31 - 1, -(2**31), 2**32, 2**50, 2**63 - 1
FLOAT_EDGES = 0.0, -1.0, 0.5, 1e-30, 1e5, 1e9, 1e30, math.inf, -math.inf, math.nan
ODD_TEXT = "", "nowhere", "../up", "a:b:-1", "^", "\0", "é" * 300, "x:99999999999"
TOKEN = re.compile(r'\d+|"[^"\n]*"|[%@^#!]?[A-Za-z_][\w.]*|%\d+|\S')


def near(choices, number):
    return choices.choice([number + 1, number - 1, -number, 2 * number, *choices.sample(EDGES, 4)])


def mutated_bytes(choices, data):
    data = bytearray(data)
    for _ in range(choices.choice([1, 1, 2, 8])):
        at, length = choices.randint(0, len(data)), choices.choice([1, 1, 2, 8, 64])
        match choices.randrange(6):
            case 0:
                del data[at : choices.choice([at + length, None])]
            case 1:
                data[at:at] = data[choices.randint(0, len(data)) :][:length]
            case 2:
                data[at : at + length] = choices.choice([b"\0", b"\xff", b"[", b"9"]) * length
            case _:
                data[at : at + 1] = choices.randbytes(1)
    return bytes(data)


def mutated_text(choices, text):
    """A token becomes one of its kind, or whole lines move."""
    tokens, lines = list(TOKEN.finditer(text)), text.splitlines(keepends=True)
    if choices.random() < 0.15:
        line = lines.pop(choices.randrange(len(lines)))
        for _ in range(choices.randrange(3)):
            lines.insert(choices.randint(0, len(lines)), line)
        return "".join(lines)
    old = choices.choice([t for t in tokens if choices.random() < 0.2 + t[0][-1].isalnum()])
    alike = [t[0] for t in tokens if (t[0][0], "." in t[0]) == (old[0][0], "." in old[0])]
    new = choices.choice(choices.choice([alike, alike, [t[0] for t in tokens], ["", "[" * 5000]]))
    if old[0].isdecimal() and choices.random() < 0.8:
        new = str(near(choices, int(old[0])))
        if choices.random() < 0.4:  # everywhere, so that the types may still agree
            return re.sub(rf"(?<![\d%.]){old[0]}(?![\d.])", new, text)
    return text[: old.start()] + new + text[old.end() :]


def mutated_json(choices, document):
    document = copy.deepcopy(document)
    places = list(_json_places(document))
    holder, key = choices.choice(places)
    other, other_key = choices.choice(places)
    options = [None, [], {}, 1.5, True, choices.choice(ODD_TEXT), copy.deepcopy(other[other_key])]
    if choices.random() < 0.15:
        del holder[key]
    elif isinstance(holder[key], int) and choices.random() < 0.8:
        holder[key] = near(choices, holder[key])
    else:
        holder[key] = choices.choice(options)
    return document


def _json_places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list) and key != "ir":
            yield from _json_places(value)


def mutated_message(choices, message):
    """Names are swapped, which makes cycles and dangling uses. Sizes and attributes are changed."""
    message = copy.deepcopy(message)
    for _ in range(choices.choice([1, 1, 1, 2, 3])):
        if not (places := list(_fields(message))):
            break
        holder, field = choices.choice(places)
        alike = [getattr(h, f.name) for h, f in places if f.type == field.type]
        alike = [x for own in alike for x in ([own] if isinstance(own, str | bytes) else ())]
        alike += [
            x for h, f in places if f.name == "output" and not f.message_type for x in h.output
        ]
        _mutate_field(choices, holder, field, alike)
    return message


def _fields(message):
    for field, value in message.ListFields():
        yield from [(message, field)] * (4 if field.name in _TELLING else 1)
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from _fields(inner)


_TELLING = "i", "f", "ints", "dims", "dim_value", "size", "raw_data", "tensor_content", "int_val"


def _mutate_field(choices, holder, field, alike):
    old = getattr(holder, field.name)
    if field.is_repeated:
        at, kind = choices.randrange(len(old)), choices.randrange(2 if field.message_type else 6)
        if kind == 0:
            del old[at]
        elif kind == 1:
            old.append(copy.deepcopy(old[at]))
        else:
            old[at] = _other(choices, field, old[at], alike)
    elif field.message_type or choices.random() < 0.1:
        holder.ClearField(field.name)
    else:
        setattr(holder, field.name, _other(choices, field, old, alike))


def _other(choices, field, old, alike):
    if field.enum_type:
        return choices.choice(field.enum_type.values).number
    if isinstance(old, bool):
        return not old
    if isinstance(old, float):
        return choices.choice(FLOAT_EDGES)
    if isinstance(old, int):
        bits = 64 if field.cpp_type in (field.CPPTYPE_INT64, field.CPPTYPE_UINT64) else 32
        is_signed = field.cpp_type in (field.CPPTYPE_INT32, field.CPPTYPE_INT64)
        low = -(1 << bits - 1) * is_signed
        new = choices.randrange(27) if field.name.endswith("_type") else near(choices, old)
        return (new - low) % (1 << bits) + low
    if isinstance(old, bytes) and field.name != "s" and len(old) % 4 == 0 < len(old):
        numbers = np.frombuffer(
            old, choices.choice(["i4", "f4", *["i8"] * 4 * (len(old) % 8 == 0)])
        )
        new = np.array([choices.choice(FLOAT_EDGES if numbers.dtype.kind == "f" else EDGES)])
        at = np.arange(len(numbers)) == choices.randrange(len(numbers))
        return np.where(at, new.astype(numbers.dtype), numbers).tobytes()
    if isinstance(old, bytes):
        return mutated_bytes(choices, old)
    names = [name for name in alike if isinstance(name, str)]
    return choices.choice(choices.choice([names, names, ODD_TEXT]) or ODD_TEXT)
