"""Checking a stored or typed structure against a pydantic model, with a one-line refusal."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from quintaquark.common.errors import UsageError, require_format

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], fields: Any, origin: str, newest_format: int) -> Model:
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
