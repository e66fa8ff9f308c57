"""A script's keys, wherever in a launch they have got to."""

import re

from msgspec.structs import replace

from launcher.config.aliases import VARIABLE_OF_FLAG
from launcher.core.command import UNKNOWN, Command, dashed
from launcher.core.secrets import HIDDEN, SECRET_SETTING, Secret, is_secret, scrub_log

# A word that begins like a flag, also after a word processor has been at it, and the value joined to it.
FLAG = re.compile(r"(\W*[-\u2010-\u2015\u2212\uff0d][A-Za-z][\w\u2010-\u2015-]*)(?:([\W])(.*))?", re.S)
# A key that happens to equal one of these is no reason to change the launch.
NAME_FLAGS = ("serve", "--model", "--served-model-name", "--tokenizer")


def known_env(command: Command) -> dict[str, str]:
    """A key that only running the script would reveal stays, as one that must be exported."""
    env: dict[str, str] = {}
    for name, value in command.env.items():
        if UNKNOWN not in value:
            env[name] = Secret(value) if any(secret in value for secret in command.secrets) else value
        elif is_secret(name):
            env[name] = HIDDEN
    return env


def without_stray_keys(command: Command) -> Command:
    """Hide each key that no flag of the engine would take for one, since a message would quote it."""
    argv: list[str] = []
    flag, taken = "", False
    for word in command.argv:
        if (found := FLAG.fullmatch(word)) and not (
            _names_a_key(flag) and argv[-1] == flag and word[0] != "-"
        ):
            flag, joint, value = found.groups("")
            taken = dashed(flag).removeprefix("--") in VARIABLE_OF_FLAG and joint in ("", "=")
            word = flag + joint + (value and (value if taken else _masked(value, flag, command)))
        elif not taken:
            word = _masked(word, flag or "".join(argv[-1:]), command)
        argv.append(word)
    return replace(command, argv=tuple(argv))


def _names_a_key(flag: str) -> bool:
    """Without its plural, which counts a model's tokens. argparse takes --api-k for --api-key."""
    name = re.sub(r"[\W_]+", "-", flag).strip("-")
    return bool(SECRET_SETTING.search(name) or re.fullmatch(r"api-ke?|hf-tok?e?|key", name))


def _masked(value: str, flag: str, command: Command) -> str:
    if _names_a_key(flag):
        return HIDDEN
    if "prompt" in flag or "template" in flag:
        return value
    for secret in () if dashed(flag) in NAME_FLAGS else command.secrets:
        value = re.sub(rf"(?<![\w-]){re.escape(secret)}(?![\w-])", HIDDEN, value)
    return value if value.startswith("{") else scrub_log(value)
