"""The fields of a request: OpenAI's, and those that vLLM-Omni adds."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from image_server.backlog import ApiError

MOST_SEED, LONGEST_SIDE = 2**63 - 1, 16384
Text = Annotated[str, Field(max_length=32_000)]
Side = Annotated[int, Field(ge=1, le=LONGEST_SIDE)]
Scale = Annotated[float, Field(ge=0, le=1000)]


def named(*names: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*names))


class Fields(BaseModel):
    """An unknown field is refused, as it may be a misspelt one. Null stands for the default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    prompt: Annotated[Text, Field(min_length=1)]
    model: Text | None = None
    n: Annotated[int, Field(ge=1)] | None = None
    size: Annotated[str, Field(pattern="^(auto|[1-9][0-9]{0,4}x[1-9][0-9]{0,4})$")] | None = None
    output_format: Literal["png", "jpeg", "jpg", "webp", "mp4"] | None = None
    output_compression: Annotated[int, Field(ge=0, le=100)] | None = None

    seed: Annotated[int, Field(ge=0, le=MOST_SEED)] | None = None
    negative_prompt: Text | None = None
    height: Side | None = None
    width: Side | None = None
    steps: Annotated[int, Field(ge=1, le=1000)] | None = named("num_inference_steps", "steps")
    guidance: Scale | None = named("guidance_scale", "guidance")
    true_cfg_scale: Scale | None = None
    frames: Annotated[int, Field(ge=1, le=10_000)] | None = named("num_frames", "frames")

    # Any other value asks for what this server cannot give.
    response_format: Literal["b64_json"] | None = None
    background: Literal["auto", "opaque"] | None = None
    generator_device: Literal["cpu"] | None = None
    partial_images: Annotated[int, Field(ge=0, le=0)] | None = None
    stream: bool | None = None

    # Hints for OpenAI's own models, which clients send by habit.
    quality: Text | None = None
    style: Text | None = None
    complexity: Text | None = None
    input_fidelity: Text | None = None
    moderation: Text | None = None
    user: Text | None = None
    safety_identifier: Text | None = None


def read_fields(given: bytes | dict[str, Any]) -> Fields:
    """From JSON, whose types must be right, or from a form, where everything is text."""
    try:
        if isinstance(given, bytes):
            return Fields.model_validate_json(given, strict=True)
        return Fields.model_validate(given)
    except ValidationError as problem:
        first = problem.errors()[0]
        name = str(first["loc"][0])[:80] if first["loc"] else None
        why = "Unknown field, or a second name of one" if first["type"] == "extra_forbidden" else first["msg"]
        why = 'Input should be "auto" or WIDTHxHEIGHT, such as 1024x768' if name == "size" else why
        raise ApiError(400, f"{name or 'The body'}: {why}.", name) from None
