"""Runs the real `vllm serve --omni` up to the point where it would start its stages."""

import functools

import judging
import pretend_cuda
from vllm_omni.config import omni_config, stage_config
from vllm_omni.engine.stage_init_utils import build_diffusion_config
from vllm_omni.entrypoints.cli import serve
from vllm_omni.platforms import current_omni_platform
from vllm_omni.platforms.cuda.platform import CudaOmniPlatform
from vllm_omni.utils.tracking_parser import TrackingArgumentParser

APPLY_PLATFORM_BLOCK = stage_config._apply_platform_overrides


class Platform(pretend_cuda.PretendDevices, CudaOmniPlatform):
    pass


def parsers():
    parser = TrackingArgumentParser()
    return parser, serve.OmniServeCommand().subparser_init(parser.add_subparsers(dest="subparser"))


def diffusion_degrees(config):
    parallel = config.parallel_config
    return {
        "tp": parallel.tensor_parallel_size,
        "pp": parallel.pipeline_parallel_size,
        "dp": parallel.data_parallel_size,
        "ulysses": parallel.ulysses_degree,
        "ring": parallel.ring_degree,
        "cfg": parallel.cfg_parallel_size,
        "world_size": parallel.world_size,
        "pipeline": config.model_class_name,
        "cpu_offload": config.enable_cpu_offload,
    }


def resolved_stage(model, plan):
    first = plan.replicas[0]
    runtime = first.stage_cfg.runtime_config
    stage = {
        "id": plan.stage_id,
        "type": str(getattr(first.metadata.stage_type, "value", first.metadata.stage_type)),
        "devices": runtime.devices,
        "replicas": [replica.stage_cfg.runtime_config.devices for replica in plan.replicas],
        "env": runtime.env,
    }
    if first.stage_vllm_config is None:
        return stage | diffusion_degrees(build_diffusion_config(model, first.stage_cfg, first.metadata))
    return stage | pretend_cuda.resolved(first.stage_vllm_config)


def judge(request):
    pretend_cuda.use_machine(request)
    apply_block = functools.partial(APPLY_PLATFORM_BLOCK, platform=request["platform"])
    stage_config._apply_platform_overrides = omni_config._apply_platform_overrides = apply_block
    args = parsers()[0].parse_args(["serve", *judging.engine_words(request["argv"], "serve")])
    if request["parse_only"]:
        return {"args": args.get_explicit_kwargs_dict()}
    args.model = args.model_tag = request["model"] or args.model_tag
    serve.OmniServeCommand().validate(args)
    runtime = serve._build_multi_api_stage_runtime(args, 1)
    stages = [resolved_stage(args.model, plan) for plan in runtime._prepare_stage_plans()]
    return {"stages": stages, "async_chunk": runtime._async_chunk}


pretend_cuda.become(Platform)
current_omni_platform.__class__ = Platform
judging.answer_requests(judge, lambda: {"options": judging.describe(parsers()[1])})
