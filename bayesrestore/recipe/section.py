"""The building blocks of the recipe's sections."""

from typing import Annotated, TypeVar

from msgspec import Meta, Struct

Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(ge=1)]
Whole = Annotated[int, Meta(ge=0)]

# Text is "auto" or the path of a map. A list has one entry for each channel, or for each plane.
PositiveSetting = Positive | str | list[Positive | str]
NonNegativeSetting = NonNegative | str | list[NonNegative | str]
SignedSetting = float | str | list[float | str]

Setting = TypeVar("Setting")


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A setting left at None is derived from the others."""


def listed(setting: Setting | list[Setting] | None) -> list[Setting]:
    """A setting that takes no value, one or several."""
    return [] if setting is None else setting if isinstance(setting, list) else [setting]
