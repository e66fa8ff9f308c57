"""What --deep asks of vLLM-Omni, and what may mend a launch that it refuses."""

from collections.abc import Iterator

from msgspec.structs import replace

from launcher.backends.shared.deep import question_for
from launcher.backends.shared.deep_pipeline import with_pipeline_files
from launcher.backends.shared.flags import render_flags
from launcher.backends.vllm import deep as vllm
from launcher.backends.vllm.ascend.deep import for_ascend
from launcher.backends.vllm_omni import deploy
from launcher.backends.vllm_omni.planning import CLI_MODULE, plan
from launcher.backends.vllm_omni.reading import flag_tables
from launcher.core.engine_check import EngineCheck, Question
from launcher.core.findings import Changes
from launcher.core.launch import Launch
from launcher.core.platforms import NPU
from launcher.facts.folders import exists, local_path
from launcher.rules.base import divisors

ABOUT_THE_MODEL = (*vllm.ABOUT_THE_MODEL, "model-class-name", "diffusion-load-format")


def question(launch: Launch) -> Question:
    if _runs_as_typed(launch):
        words, env, files = (CLI_MODULE, *vllm.as_pasted(launch)[1:]), launch.spec.env, {}
    else:
        planned = plan(launch)
        first, files = planned.processes[0], planned.files
        words, env = (CLI_MODULE, *first.argv[3:]), launch.spec.env if launch.pasted else first.env
    kept = {flag: launch.args[flag] for flag in ABOUT_THE_MODEL if flag in launch.args}
    flags = render_flags(kept, flag_tables(launch.versions.known))
    plain = (CLI_MODULE, "serve", str(launch.spec.model.path), "--omni", *flags)
    asked = question_for(launch, "omni_engine", vllm.without_absent_files(words), plain, env, files)
    facts = launch.model
    if facts.diffusion or not facts.language:
        asked = with_pipeline_files(asked, launch)
    if launch.platform is NPU:
        on_ascend = for_ascend(launch, asked)
        asked = replace(asked, env=on_ascend.env, format_is_sure=on_ascend.format_is_sure)
    if facts.guessed:  # another model's config proves nothing about this one
        asked = replace(asked, format_is_sure=False)
    has_own_file = any(word.startswith(("--deploy", "--stage-config", "--stage-over")) for word in words)
    if has_own_file and "auto_map" in (facts.config or {}) and not kept.get("trust-remote-code"):
        # A bundled deploy file may trust the model's code where the launch's own does not.
        asked = replace(asked, plain_words=asked.words)
    # vLLM-Omni reads a model's other files as it likes, and a real start would fetch them all first.
    return replace(asked, shape_is_sure=asked.has_weights)


def _runs_as_typed(launch: Launch) -> bool:
    """A deploy file that only the script holds is written as a plan's is."""
    pasted = launch.pasted
    if pasted is None or pasted.overridden:
        return False
    name = pasted.flags.get("deploy-config")
    if not (name and launch.spec.stages) or deploy.is_legacy(launch):
        return True
    return bool(
        pasted.folder and not pasted.files_may_differ and exists(local_path(pasted.folder) / str(name))
    )


def remedies(launch: Launch, check: EngineCheck) -> list[Changes]:
    """Those of a stage's own settings that the message names, then vLLM's, then smaller degrees."""
    named = [
        {f"stages.{name}.args.{key}": None}
        for name, stage in launch.spec.stages.items()
        for key, value in stage.args.items()
        if key in check.message or (isinstance(value, str) and value in check.message)
    ]
    return [*named, *vllm.remedies(launch, check), *_narrower(launch)]


def _narrower(launch: Launch) -> Iterator[Changes]:
    for name, stage in launch.spec.stages.items():
        for tp in [n for n in divisors(stage.tp or 1, stage.tp or 1) if n < (stage.tp or 1)][:1]:
            yield {f"stages.{name}.tp": tp, f"stages.{name}.devices": list((stage.devices or ())[:tp])}
    yield from (
        {f"parallel.{axis}": 1} for axis in ("ulysses", "ring", "cfg") if axis in launch.parallel.used
    )
    if launch.spec.engine.offload != "none":
        yield {"engine.offload": "none"}
