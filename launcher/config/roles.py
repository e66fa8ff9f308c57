"""A role's keys, and the spec of one of its engines."""

from msgspec.structs import asdict, replace

from launcher.config.edit import merged
from launcher.config.schema import to_config, to_spec
from launcher.core.errors import UsageError
from launcher.core.spec import Roles, RunSpec


def role_spec(spec: RunSpec, role: str) -> RunSpec:
    """The launch's own keys with the role's on top, as a launch of one engine."""
    alone = replace(spec, roles=Roles(), serve=replace(spec.serve, replicas=1))
    own = getattr(spec.roles, role, None)
    if own is None:
        return alone
    changes = {group: value for group, value in asdict(own).items() if group != "replicas" and value}
    if "image" in own.engine:  # it would win over the role's
        alone = replace(alone, kubernetes=replace(alone.kubernetes, image=None))
    try:
        return to_spec(merged(to_config(alone), changes)) if changes else alone
    except UsageError as problem:
        raise UsageError(str(problem).replace("bad value for ", f"bad value for roles.{role}.")) from None
