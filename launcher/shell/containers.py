"""The command that `docker run` or `docker exec` starts, and what it sees in there."""

import re
from dataclasses import replace
from pathlib import Path

from launcher.shell.options import Options, all_but, split_options, values
from launcher.shell.state import GAP, Call, Files, Place, Value, unknown
from launcher.shell.wrappers import program

TAKES_VALUE = all_but(
    "-d --detach -i --interactive -t --tty -P --publish-all -q --quiet --rm --privileged --init --read-only "
    "--no-healthcheck --oom-kill-disable --sig-proxy --disable-content-trust --use-api-socket --replace "
    "--env-host --http-proxy --no-hosts --rmi --tls-verify"
)
IMAGE = re.compile(
    r"(?:^|/)vllm-(openai|ascend|omni)[\w-]*(?::v?(\d+\.\d+\.\d+(?:\.\d+)?(?:rc\d+|\.post\d+)?)|[:@]|$)"
)
REQUIREMENT = re.compile(
    r"(vllm(?:[-_](?:ascend|omni))?)(?:\[.*\])?(?:==(\d+\.\d+\.\d+(?:\.\d+|rc\d+)?)|([<>=~].*))?"
)
IMAGE_PACKAGES = {"openai": "vllm", "ascend": "vllm_ascend", "omni": "vllm_omni"}


class Containers:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.named: dict[str, Call] = {}

    def entered(self, call: Call) -> Call | None:
        """The command inside, if this one runs a container."""
        words = call.argv[2:] if call.argv[1:2] == ["container"] else call.argv[1:]
        if program(call.argv) not in ("docker", "podman", "nerdctl") or words[:1] not in (["run"], ["exec"]):
            return None
        options, rest = split_options(words[1:], TAKES_VALUE)
        while rest and rest[0] == GAP and any(IMAGE.search(word) for word in rest):  # Unknown options.
            more, rest = split_options(rest[1:], TAKES_VALUE)
            options += more
        if not rest:
            return None
        target, argv = rest[0], rest[1:]
        env_files = [self.files.read(call.place.on_host(name)) for name in values(options, "--env-file")]
        env = _variables(options, env_files, call)
        if words[0] == "exec":
            started = self.named.get(target) or Call([], {}, call.place)
            inside = Call(argv, started.env | env, started.place.noting(*call.place.notes))
        else:
            inside = _started(target, argv, options, env, call.place)
        if None in env_files:
            why = "the container's --env-file was not found, so its variables are unknown"
            inside = replace(inside, place=inside.place.with_unread_env(why))
        self.named |= dict.fromkeys(values(options, "--name"), inside)
        for folder in values(options, "-w", "--workdir"):
            inside = replace(inside, place=replace(inside.place, folder=inside.place.on_host(folder)))
        return inside


def _variables(options: Options, env_files: list[str | None], call: Call) -> dict[str, Value]:
    env, entries = {}, [line.strip() for text in env_files for line in (text or "").splitlines()]
    for entry in entries + values(options, "-e", "--env"):
        name, equals, text = entry.partition("=")
        if name and not name.startswith("#"):
            passed_on = call.env.get(name) or unknown(f"${name} is not exported by the script")
            env[name] = Value((text,)) if equals else passed_on
    return env


def follow_install(argv: list[str], versions: dict[str, str]) -> None:
    """pip replaces the release that an image's tag gave. All commands in a container share `versions`."""
    if not (versions and "install" in argv and any("pip" in word for word in argv[:3])):
        return
    for found in filter(None, map(REQUIREMENT.fullmatch, argv)):
        package, pinned = found[1].replace("-", "_"), found[2]
        if pinned:
            versions[package] = pinned
        elif found[3] or {"-U", "--upgrade"} & set(argv):
            versions.pop(package, None)


def _started(image: str, argv: list[str], options: Options, env: dict[str, Value], host: Place) -> Call:
    place = replace(host, mounts=_mounts(options, host), versions={})
    known = IMAGE.search(image)
    if known and known[2]:
        place = replace(place, versions={IMAGE_PACKAGES[known[1]]: known[2]})
    only_flags = not argv or argv[0].startswith("-")
    if entrypoint := values(options, "--entrypoint"):
        argv = [word for word in entrypoint[-1:] if word] + argv
    elif known and known[1] == "openai":
        argv = _serving(argv)
    elif argv and only_flags and "vllm" in image:
        argv = _serving(argv) + ["--omni"] * ("omni" in image and "--omni" not in argv)
        place = place.noting("the image is taken to start `vllm serve`")
    if not values(options, "--privileged"):
        env = _visible_devices(options, env) | env
    return Call(argv, env, place)


def _serving(argv: list[str]) -> list[str]:
    """Older images start the API server module, which takes --model. `vllm serve` wants it first."""
    for index, word in enumerate(argv):
        flag, equals, model = word.partition("=")
        if flag == "--model" and argv[0].startswith("-") and (equals or argv[index + 1 :]):
            rest = argv[:index] + argv[index + (1 if equals else 2) :]
            return ["vllm", "serve", model if equals else argv[index + 1], *rest]
    return ["vllm", "serve", *argv]


def _mounts(options: Options, host: Place) -> tuple[tuple[str, Path], ...]:
    pairs = [volume.split(":")[:2] for volume in values(options, "-v", "--volume") if ":" in volume]
    for mount in values(options, "--mount"):
        source = re.search(r"(?:^|,)(?:source|src)=([^,]+)", mount)
        target = re.search(r"(?:^|,)(?:target|dst|destination)=([^,]+)", mount)
        pairs += [[source[1], target[1]]] if source and target else []
    mounts = [(inside.rstrip("/"), host.on_host(outside)) for outside, inside in pairs if inside.strip("/")]
    return tuple(sorted(mounts, key=lambda mount: -len(mount[0])))


def _visible_devices(options: Options, env: dict[str, Value]) -> dict[str, Value]:
    """A container numbers the devices that it is given from 0."""
    devices = values(options, "--device")
    cards = [device.partition("=")[2] for device in devices if device.startswith("nvidia.com/gpu=")]
    for request in values(options, "--gpus"):
        listed = re.search(r"device=([\w,-]+?)(?:,\w+=|[\"']|$)", request)
        counted = re.fullmatch(r"(?:count=)?([1-9]\d?)", request)
        cards += listed[1].split(",") if listed else ["card"] * int(counted[1]) if counted else ["all"]
    if not cards and "NVIDIA_VISIBLE_DEVICES" in env:
        cards = env["NVIDIA_VISIBLE_DEVICES"].text.split(",")
    chips = sorted({device for device in devices if re.match(rf"/dev/davinci\d|.*{GAP}", device)})
    return {
        variable: Value((",".join(map(str, range(len(given)))),))
        for variable, given in (("CUDA_VISIBLE_DEVICES", cards), ("ASCEND_RT_VISIBLE_DEVICES", chips))
        if given and not any(GAP in device or device == "all" for device in given)
    }
