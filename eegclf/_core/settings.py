"""Settings that are checked when they are made, with one message for all that is wrong."""

import reprlib
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from eegclf._core.checks import unknown_name
from eegclf._core.messages import first_few
from eegclf.errors import InputError


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_flag)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Finite = Annotated[Number, Field(allow_inf_nan=False)]


class Settings(BaseModel):
    """Frozen settings. Making them raises an InputError with a line for each wrong one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        ser_json_inf_nan="strings",
    )

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            lines = list(dict.fromkeys(map(self._explain, error.errors())))
            raise InputError("\n".join(first_few(lines, most=20))) from None

    @classmethod
    def _explain_unknown(cls, name: str, table: str | None) -> str:
        """Why `name` is no key at the top or, if one is named, inside `table`."""
        return unknown_name("key", name, cls.model_fields)

    @classmethod
    def _explain(cls, error: Any) -> str:
        """One of pydantic's findings as: the key, the cause, and the nearest valid name."""
        location = [part for part in error["loc"] if part != "[key]"]
        if error["type"] == "extra_forbidden":
            *location, name = location
            cause = cls._explain_unknown(name, location[0] if location else None)
        elif error["type"] == "literal_error" and isinstance(error["input"], str):
            choices = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            cause = unknown_name("value", error["input"], choices)
        elif error["type"] == "value_error":
            cause = str(error["ctx"]["error"]).removesuffix(".") + "."
        elif error["type"] == "missing":
            cause = "this key is required."
        else:
            cause = f"{error['msg'].removeprefix('Input ')}; it is {reprlib.repr(error['input'])}."
        key = _key(location)
        return cause if not key or cause.startswith((f"{key} ", f"`{key}=`")) else f"{key}: {cause}"


def _key(location: list[str | int]) -> str:
    """Such as `models[2].tune`. Lists count from 1, and only models are worth pointing into."""
    while location and isinstance(location[-1], int) and location[0] != "models":
        location = location[:-1]
    steps = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(steps).removeprefix(".")
