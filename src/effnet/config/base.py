"""What every group of settings has in common."""

from typing import Annotated, Any, Literal, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

Probability = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class Section(BaseModel):
    """A frozen group of settings that refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_meant(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        # YAML reads `yes` and `on` as True, which pydantic would accept as 1.
        if isinstance(value, bool) and annotation is not bool:
            raise ValueError("true and false are not valid here")
        if value is None and annotation is str and not cls.model_fields[str(info.field_name)].default:
            return ""  # As in `title:`.
        if isinstance(value, str) and get_origin(annotation) is Literal:
            return value.lower()
        return value
