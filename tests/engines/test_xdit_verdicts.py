"""Seeded `xdit` commands, put to both our rules and the real runner of xfuser 0.7."""

import random
import shlex

from helpers import check, codes
from packaging.version import Version

from launcher.backends.xdit.models import runner_of

MACHINE = "platform=cuda platform.device=H200 platform.devices=64 versions.xfuser=0.7.0"
FLAGS = [
    "--ulysses_degree 2",
    "--ulysses-degree=4",
    "--ring_degree 2",
    "--pipefusion_parallel_degree 2",
    "--tensor_parallel_degree 2",
    "--data_parallel_degree 2",
    "--use_cfg_parallel",
    "--use-cfg-parallel",
    "--use_parallel_vae",
    "--fully_shard_degree 2",
    "--nproc_per_node 2",
    "--enable_tiling",
    "--use_fp8_gemms",
    "--task t2v",
    "--height 1000",
    "--warmup_steps 1",
]
# The runner's judge stops before the model loads, and these fail only after that.
LATER = {"ulysses-heads", "xdit-heads", "xdit-prompts", "xdit-rows"}


def test_we_refuse_nothing_that_the_runner_accepts_and_most_of_what_it_refuses(xfuser_judge):
    chance = random.Random(0)
    names = [name for model in runner_of(Version("0.7.0")).models for name in model.names]
    accepted, refused, missed = 0, 0, []
    for _ in range(400):
        flags = " ".join(chance.sample(FLAGS, chance.randint(0, 3)))
        command = f"xdit --model {chance.choice(names)} --prompt a {flags}"
        theirs, ours = xfuser_judge(shlex.split(command)), check(command, MACHINE)
        if theirs.accepted:
            accepted += 1
            assert codes(ours) <= LATER, command
            assert ours.launch.parallel.world == theirs.processes, command
        elif ours.verdict == "reject":
            refused += 1
        else:
            missed.append((command, theirs.error))
    assert accepted > 50
    # Some models add checks of their own, such as a sparse attention backend.
    assert len(missed) < refused / 20, missed
