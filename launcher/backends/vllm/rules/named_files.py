"""The other files that a command names: a chat template, a tokenizer, parser plugins and certificates."""

import re
from collections.abc import Iterator

from launcher.backends.shared.flag_rules import tables_of
from launcher.backends.vllm.settings import word
from launcher.core.command import UNKNOWN
from launcher.core.findings import Report, warning
from launcher.core.launch import Launch
from launcher.core.secrets import HIDDEN
from launcher.facts.disk import located, model_folder
from launcher.facts.flags import Catalogue
from launcher.facts.folders import is_folder
from launcher.facts.headers import LFS_POINTER, starts_with
from launcher.facts.hub import is_hub_id
from launcher.rules.base import Topic
from launcher.rules.files import about_file, absence

LITERAL_TEMPLATE = re.compile(r"[{}\n]")
# Those in vllm/transformers_utils/chat_templates, of any release.
BUILT_IN_TEMPLATE = re.compile(
    r"template_(basic|blip2|chatml|clip|deepseek_(ocr|vl2)|fuyu|kimi_audio|minicpmv45|openvla|shieldgemma2|siglip)"
    r"\.jinja"
)
FINDS_BUILT_IN_TEMPLATES = "vllm>=0.13"
CERTIFICATES = ("ssl-keyfile", "ssl-certfile", "ssl-ca-certs")
PARSER_OF_PLUGIN: dict[str, tuple[str, Catalogue]] = {
    "tool-parser-plugin": ("tool-call-parser", "tool_parsers"),
    "reasoning-parser-plugin": ("reasoning-parser", "reasoning_parsers"),
}
FIX = "Correct the path."

rule = Topic(topic="vLLM: files that a command names", kind="mirror", backends=("vllm", "vllm-omni"))


def _given(launch: Launch, flag: str) -> str:
    """Empty where the flag is not set or cannot be read, and for a pipeline, which has no use for it."""
    text = word(launch, flag)
    unread = text in ("None", HIDDEN) or UNKNOWN in text or "://" in text
    return "" if unread or launch.diffusion or launch.recipe.output == "image" else text


@rule("chat-template", met_in="later", source="vllm entrypoints/chat_utils.py")
def chat_template(launch: Launch) -> Iterator[Report]:
    """--chat-template is a file, unless it has a brace or a line break and so is the template itself.

    From 0.13 it may also name one of vLLM's own, such as template_chatml.jinja.
    """
    text = _given(launch, "chat-template")
    built_in = BUILT_IN_TEMPLATE.fullmatch(text) and launch.uses(FINDS_BUILT_IN_TEMPLATES)
    if not text or LITERAL_TEMPLATE.search(text) or built_in:
        return
    fix = "Correct the path. The examples/ folder comes with vLLM's source, and not with its wheel."
    if report := absence(launch, "--chat-template", text, fix if "examples/" in text else FIX):
        yield report
    elif (path := located(launch, text)) and is_folder(path):
        yield about_file(launch, f"--chat-template {text} is a folder", "Name the template's file.")


@rule("tokenizer-files", met_in="later", source="vllm tokenizers/registry.py")
def tokenizer_files(launch: Launch) -> Iterator[Report]:
    """--tokenizer is a path that exists, or a hub id. Its tokenizer.json must not be a Git LFS pointer."""
    text, usual = _given(launch, "tokenizer"), word(launch, "tokenizer-mode") in ("", "auto", "hf")
    if launch.args.get("skip-tokenizer-init") or not usual:
        return
    if text and not is_hub_id(text) and (report := absence(launch, "--tokenizer", text, FIX)):
        yield report
    folder = located(launch, text) if text else None if "tokenizer" in launch.args else model_folder(launch)
    # Mistral's own tokenizer is taken where the folder has one.
    if (
        folder
        and starts_with(folder / "tokenizer.json", LFS_POINTER)
        and not any(folder.glob("tekken*.json"))
    ):
        yield about_file(launch, f"{folder / 'tokenizer.json'} is a Git LFS pointer", "Run `git lfs pull`.")


@rule("parser-plugin", met_in="later", source="vllm utils/import_utils.py")
def parser_plugin(launch: Launch) -> Iterator[Report]:
    """vLLM only logs a parser plugin's file that does not exist, and then stops for want of its parser."""
    for flag, (parser, catalogue) in PARSER_OF_PLUGIN.items():
        text, name = _given(launch, flag), word(launch, parser)
        is_path = "/" in text or text.endswith(".py")  # and not a module's name
        if not (is_path and (report := absence(launch, f"--{flag}", text, FIX))):
            continue
        used = name and (launch.args.get("enable-auto-tool-choice") or parser != "tool-call-parser")
        needed = (
            used and name not in tables_of(launch)[0].names(catalogue) and not launch.args.get("headless")
        )
        if report.severity == "error" and not needed:
            report = warning(f"{report.message}, so vLLM goes on without it", FIX)
        yield report


@rule("certificate-files", met_in="later", source="vllm entrypoints/launchers/launcher.py")
def certificate_files(launch: Launch) -> Iterator[Report]:
    """The server opens its key and certificates only after it has loaded the model."""
    for flag in CERTIFICATES if _given(launch, "ssl-certfile") and not launch.args.get("headless") else ():
        if (text := _given(launch, flag)) and (report := absence(launch, f"--{flag}", text, FIX)):
            yield report
