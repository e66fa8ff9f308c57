"""A role's keys, and the spec of one of its engines."""

from msgspec.structs import asdict, replace

from launcher.config.edit import merged, value_at
from launcher.config.schema import ROLE_GROUPS, to_config, to_spec
from launcher.core.errors import UsageError
from launcher.core.findings import Changes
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


def for_roles(spec: RunSpec, changes: Changes, *roles: str) -> Changes:
    """Changes to one engine's keys, as changes to the launch that reach these roles."""
    own = {role: to_config(spec.roles).get(role) for role in roles}
    spelt: Changes = {}
    for key, value in changes.items():
        if key == "platform.nodes":  # an engine's nodes follow from its layout
            continue
        overriding = [role for role in roles if value_at(own[role], key) is not None]
        if key.partition(".")[0] not in ROLE_GROUPS:
            spelt[key] = value
        elif value is not None and len(roles) < len(spec.replicas):
            spelt |= {f"roles.{role}.{key}": value for role in roles}
        else:
            inherited = value is None and value_at(to_config(spec), key) is not None
            spelt |= {key: value} if inherited or len(overriding) < len(roles) else {}
            spelt |= {f"roles.{role}.{key}": value for role in overriding}
    return spelt
