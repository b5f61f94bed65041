"""A player with all that a worker on another machine needs to load it."""

import os
import re

from quintaquark.baselines.checkpoints import MODEL_FILE, WEIGHTS_FILE
from quintaquark.baselines.specs import (
    canonical_spec,
    existing_path,
    is_shipped,
    is_text,
    split_spec,
    zip_members,
)
from quintaquark.distributed.payload import Payload, contents, own_modules


def player_payload(spec: str | os.PathLike[str]) -> Payload:
    """A player spec with the files and modules that a worker needs to load it."""
    spec = canonical_spec(spec).strip()
    target, options = split_spec(spec)
    path, rest = existing_path(target), spec.removeprefix(target)
    if is_shipped(target):
        return Payload(spec, {}, {})
    if path is None:
        return Payload(spec, {}, own_modules())
    if path.is_dir():
        files = {f"weights/{name}": contents(path / name) for name in (MODEL_FILE, WEIGHTS_FILE)}
        return Payload(f"weights{rest}", files, own_modules())
    from quintaquark.baselines.agents.sb3.loading import load_model, named_file, statistics_file

    files, statistics = {path.name: contents(path)}, options.get("normalize")
    if statistics is None and "data" in zip_members(path):
        statistics = statistics_file(load_model(path))
    if is_text(statistics):
        # It is found beside the model there, under a name that no current folder holds.
        name = "quintaquark-sent-statistics.pkl"
        files[name] = contents(named_file(statistics, path))
        rest = re.sub(r",\s*normalize\s*=[^,]*", "", rest) + f",normalize={name}"
    return Payload(path.name + rest, files, own_modules())
