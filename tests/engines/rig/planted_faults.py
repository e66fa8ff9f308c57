"""A vLLM plugin that plants the fault that PLANTED_FAULT names. One short request meets none of them."""

import os


def register():
    from vllm.distributed import get_pp_group
    from vllm.model_executor.layers.logits_processor import LogitsProcessor
    from vllm.v1.worker.worker_base import WorkerWrapperBase

    fault = os.environ["PLANTED_FAULT"]
    execute, logits_of = WorkerWrapperBase.execute_model, LogitsProcessor.forward

    def execute_model(self, step, *args, **options):
        if (
            fault == "crowd"
            and len(step.num_scheduled_tokens) >= self.vllm_config.scheduler_config.max_num_seqs
        ):
            raise RuntimeError("planted: a full step")
        longest = max((len(new.prompt_token_ids) for new in step.scheduled_new_reqs), default=0)
        if fault == "long" and longest > 0.95 * self.vllm_config.model_config.max_model_len:
            raise RuntimeError("planted: a long prompt")
        return execute(self, step, *args, **options)

    def forward(self, head, hidden, *args, **options):
        if fault == "pp" and get_pp_group().world_size > 1:
            hidden = hidden.clone()
            hidden[:, ::16] = 0
        return logits_of(self, head, hidden, *args, **options)

    WorkerWrapperBase.execute_model, LogitsProcessor.forward = execute_model, forward
