"""Reading JSON and TOML, and checking them against pydantic models, with one-line refusals.

pydantic is slow to import, so code that runs when an environment is made must not import this.
"""

import tomllib
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from quintaquark.common.errors import UsageError, require_format
from quintaquark.common.files import PathLike, read_text

Model = TypeVar("Model", bound=BaseModel)

#: tomllib's time and memory grow with the square of a dotted key's length.
MAX_TOML = 16_000


def parse_json(text: str) -> Any:
    """The value of JSON text. Other text, or more than 200 levels of nesting, raises ValueError."""
    return from_json(text.encode())


def parse_toml(text: str) -> dict[str, Any]:
    """The table of TOML text. Other text, or any beyond the limits of JSON, raises ValueError."""
    if len(text) > MAX_TOML:
        raise ValueError(f"it is longer than {MAX_TOML:,} characters")
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    from_json(to_json(table))
    return table


def read_json(path: PathLike, model: type[Model], newest_format: int, cure: str) -> Model:
    """A JSON file as `validated` gives it. The refusal of a file that is no JSON ends in `cure`."""
    text = read_text(path)
    try:
        fields = parse_json(text)
    except ValueError as error:
        raise UsageError(f"{path} is damaged ({error}): {cure}") from None
    return validated(model, fields, str(path), newest_format)


def validated(model: type[Model], fields: Any, origin: str, newest_format: int) -> Model:
    """Parsed `fields` as `model`, or a refusal that names `origin`, and its format or bad field."""
    stated = fields.get("format") if isinstance(fields, dict) else None
    require_format(origin, stated, newest_format)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        # A misspelt name is both unknown and missing, and the first is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise UsageError(f"{origin}: {_explain(model, first)}") from None


def _explain(model: Any, problem: Any) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        for part in problem["loc"][:-1]:
            annotation = model.model_fields[part].annotation
            model = getattr(annotation, "__args__", [annotation])[0]
        return f"unknown setting {name}; the known ones are {', '.join(model.model_fields)}"
    if problem["type"] == "missing":
        return f"{name} is missing"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{name} is {problem['input']!r:.40}: {message}" if name else str(message)
