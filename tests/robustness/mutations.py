"""Seeded damage to files."""

import gzip
import json
import re

import numpy as np

from quintaquark.baselines.checkpoints import load_tensors, save_tensors

#: Each is a value in JSON, TOML or a player spec, or nearly one.
VALUES = [
    *"0 -1 1 2 3 0.5 1e-320 1e30 1e308 1e999 nan NaN inf -Infinity null true".split(),  # noqa: SIM905
    *map(str, [2**31, 2**63, -(2**63) - 1, 10**300, 10**400]),
    *['""', '"x"', '"."', '"~x"', r'"~\u0000"', r'"a\nb"', r'"\ud800"', '"名"', "1979-05-27"],
    *["[]", "{}", "[[]]", "[1, 2]", '["x"]', '[["x", 1]]', '{"a": 1}', "{a = 1}"],
    "9" * 5000,
    "0x" + "f" * 5000,
    '"' + "x" * 5000 + '"',
    *("[" * depth + "]" * depth for depth in (100, 900, 5000)),
]
_VALUE = re.compile(rb'"[^"\n]*"(?!:)|-?\b\d[\d._e-]*|\b(?:null|true|false|[A-Z]\d+[URDL]?)\b')
_MARKS = [bytes([mark]) for mark in b'{}[]()",;:=#.\\\n\r\0\xff\x1a'] + [b"\xef\xbb\xbf"]
_DTYPES = ["BOOL", "U8", "I32", "I64", "F16", "BF16", "F64", "F8_E4M3", "F8_E8M0", "C64", "F4", "?"]


def with_another_value(data, chance):
    spans = [match.span() for match in _VALUE.finditer(data)]
    # The settings of a record come before its many moves.
    start, stop = chance.choice(spans[: chance.choice([12, None])] or [(0, 0)])
    return data[:start] + chance.choice(VALUES).encode() + data[stop:]


def with_other_bytes(data, chance):
    start = chance.randrange(len(data) + 1)
    stop = start + chance.choice([0, 1, 1, 8, 80, len(data)])
    marks = chance.choice(_MARKS) * chance.choice([1, 1, 3000])
    middle = chance.choice([b"", marks, marks, chance.randbytes(3), data[start:stop] * 3])
    return data[:start] + middle + data[stop:]


def damaged_text(data, chance):
    for _ in range(chance.choice([1, 1, 1, 3])):
        data = chance.choice([with_another_value, with_other_bytes])(data, chance)
    if chance.random() < 0.15:
        packed = chance.choice(
            [gzip.compress(data, mtime=0), data.decode("latin-1").encode("utf-16")]
        )
        return chance.choice([packed, with_other_bytes(packed, chance)])
    return data


def damage(path, chance):
    if path.suffix == ".safetensors":
        chance.choice([_damage_bytes, _damage_header, _damage_contents, _damage_contents])(
            path, chance
        )
    else:
        path.write_bytes(damaged_text(path.read_bytes(), chance))


def _damage_bytes(path, chance):
    path.write_bytes(with_other_bytes(path.read_bytes(), chance))


def _damage_header(path, chance):
    """The checksum does not cover shapes and types."""
    data = path.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    entry = header[chance.choice(sorted(header.keys() - {"__metadata__"}))]
    dtype, size = chance.choice(_DTYPES), entry["data_offsets"][1] - entry["data_offsets"][0]
    bits = int(re.search(r"\d+|$", dtype)[0] or 8)
    entry |= chance.choice(
        [
            {"dtype": dtype, "shape": [8 * size // bits]},
            {"shape": entry["shape"][::-1]},
            {"shape": [*entry["shape"], *[1] * chance.choice([1, 100])]},
            {"shape": [2**40, 2**40]},
        ]
    )
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data[end:])


def _damage_contents(path, chance):
    """As another program might save the file: with a checksum that is right."""
    tensors, metadata = load_tensors(path)
    del metadata["sha256"]
    name = chance.choice(sorted(tensors))
    if metadata and chance.random() < 0.4:
        standing = with_another_value(metadata["standing"].encode(), chance)
        metadata["standing"] = standing.decode()
    else:
        tensor = tensors.pop(name)
        tensors |= chance.choice(
            [
                {},
                {name + "x": tensor},
                {name: tensor.ravel()[: chance.choice([0, 1, 2])]},
                {name: np.atleast_1d(tensor)[..., :1]},
                {name: np.zeros((), tensor.dtype)},
                {name: np.stack([tensor] * 2)},
                {name: np.ones(tensor.shape, chance.choice(["?", "i1", "u8", "f2", "f8"]))},
                {name: np.full(tensor.shape, chance.choice([np.nan, np.inf]), np.float32)},
            ]
        )
    save_tensors(path, tensors, **metadata)
