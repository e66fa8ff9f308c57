"""A vLLM 0.30 worker without a model, for `--worker-cls modelless_worker.Worker`.

The server, scheduler, executor and process groups around it are real. It answers every request with the
word "Paris", and then ends the text unless the request ignores that.
MODELLESS_FAULT makes it fail: `load` while loading, `request` at the first request, `hang` by silence.
"""

import os
import time

import torch
from transformers import AutoTokenizer
from vllm.distributed import ensure_model_parallel_initialized, get_tp_group, init_distributed_environment
from vllm.v1.kv_cache_interface import FullAttentionSpec
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.worker.worker_base import CompilationTimes, WorkerBase

FAULT = os.environ.get("MODELLESS_FAULT")


class Worker(WorkerBase):
    def init_device(self):
        parallel = self.parallel_config
        self.device = torch.device("cpu")
        init_distributed_environment(
            parallel.world_size, self.rank, self.distributed_init_method, self.local_rank, "gloo"
        )
        ensure_model_parallel_initialized(parallel.tensor_parallel_size, parallel.pipeline_parallel_size)

    def load_model(self, **_):
        if FAULT == "load":
            raise RuntimeError("the test worker was told to fail while loading")
        tokenizer = AutoTokenizer.from_pretrained(self.model_config.tokenizer)
        text = "Paris"
        self.answer = [*tokenizer.encode(text, add_special_tokens=False), tokenizer.eos_token_id]
        self.prompt_lengths = {}

    def get_kv_cache_spec(self):
        block_size = self.cache_config.block_size
        return {
            "layer": FullAttentionSpec(
                block_size=block_size, num_kv_heads=1, head_size=8, dtype=torch.float32
            )
        }

    def get_supported_kv_cache_layouts(self):
        return ["LBHNC"]

    def determine_available_memory(self):
        return 2**26

    def compile_or_warm_up_model(self):
        return CompilationTimes(0.0, 0.0)

    def get_supported_tasks(self):
        return ("generate",)

    def execute_model(self, scheduler_output):
        scheduled = scheduler_output.num_scheduled_tokens
        if scheduled and FAULT == "request":
            raise RuntimeError("the test worker was told to fail at its first request")
        while scheduled and FAULT == "hang":
            time.sleep(1)
        if scheduled:  # Like a real model, it cannot answer without its peers.
            torch.distributed.all_reduce(torch.ones(1), group=get_tp_group().cpu_group)
        for finished in scheduler_output.finished_req_ids:
            self.prompt_lengths.pop(finished, None)
        cached = scheduler_output.scheduled_cached_reqs
        computed = dict(zip(cached.req_ids, cached.num_computed_tokens, strict=True))
        for new in scheduler_output.scheduled_new_reqs:
            self.prompt_lengths[new.req_id] = len(new.prompt_token_ids)
            computed[new.req_id] = new.num_computed_tokens
        places = [computed[name] + count - self.prompt_lengths[name] for name, count in scheduled.items()]
        self.output = ModelRunnerOutput(
            req_ids=list(scheduled),
            req_id_to_index={name: index for index, name in enumerate(scheduled)},
            sampled_token_ids=[
                [self.answer[place % len(self.answer)]] if place >= 0 else [] for place in places
            ],
        )
        return self.output

    def sample_tokens(self, grammar_output):
        return self.output

    def nothing(self, *args, **kwargs):
        pass

    initialize_from_config = execute_dummy_batch = reset_encoder_cache = take_draft_token_ids = nothing
