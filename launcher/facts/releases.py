"""Which releases of the engines and of torch belong together."""

from collections.abc import Iterable

from packaging.version import Version

from launcher.core.releases import BuiltFor, line, releases

Known = dict[str, Version]


def needs(package: str, version: Version) -> BuiltFor:
    """What a release is built for. One between two entries of a line is like the earlier."""
    same = [release for release in releases(package) if line(release) == line(version)]
    same = [release for release in same if release.release == version.release] or same
    earlier = [release for release in same if release <= version] or same[:1]
    return releases(package)[earlier[-1]] if earlier else {}


def newest(versions: Iterable[Version]) -> Version | None:
    """The newest stable release, or else the newest."""
    return max(versions, key=lambda version: (not version.is_prerelease, version), default=None)


def partner(package: str, other: Version) -> Version:
    """The release that shares `other`'s number or line, or else the last one before it."""
    known = list(releases(package))
    return (
        newest(release for release in known if release.release[:3] == other.release[:3])
        or newest(release for release in known if line(release) == line(other))
        or max((release for release in known if release < other), default=known[0])
    )


def plugin_for(vllm: Version) -> Version:
    """The vllm-ascend for a vLLM. A plugin can also cover releases that have none of their own."""
    own = partner("vllm_ascend", vllm)
    covering = (r for r, row in releases("vllm_ascend").items() if vllm.base_version in row.get("also", ()))
    return own if own.release == vllm.release else min(covering, default=own)


def vllm_for(plugin: Version) -> Version:
    return Version(releases("vllm_ascend").get(plugin, {}).get("vllm", plugin.base_version))


def _newest_with(package: str, torch: Version | None) -> Version | None:
    rows = releases(package)
    fitting = [r for r, row in rows.items() if torch and line(Version(row.get("torch", "0"))) == line(torch)]
    return newest(fitting or rows)


def best_fit(package: str, packages: tuple[str, ...], known: Known) -> Version | None:
    """The newest release that goes with those in `known`. None where nothing needs assuming."""
    vllm, plugin, omni = (known.get(name) for name in ("vllm", "vllm_ascend", "vllm_omni"))
    torch = known.get("torch") or known.get("torch_npu")
    if package == "vllm_omni" and (other := vllm or plugin):
        return partner(package, other)
    if package == "vllm_ascend":
        return plugin_for(other) if (other := vllm or omni) else _newest_with(package, torch)
    if package == "vllm":
        if plugin and "vllm_ascend" in packages:
            return vllm_for(plugin)
        return Version(omni.base_version) if omni else _newest_with(package, torch)
    if package == "diffusers" and packages[0] != "diffusers":
        # Old engines break on a new diffusers, and nothing tells which one the user has.
        return None
    return newest(releases(package))
