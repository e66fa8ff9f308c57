import pytest
from helpers import check, codes, dry, finding

FLUX = "model=flux platform=cuda"
TWO = f"{FLUX} platform.nodes=2 parallel=usp4"
SMALL = "model=smollm2 platform=cuda"
R1 = "model=deepseek-r1 platform=cuda platform.nodes=2"
SLURM, PODS = "scheduler=slurm", "scheduler=kubernetes"
TP4, OPTION, A100 = (
    "model=qwen2.5-vl-72b platform=cuda parallel=tp4",
    "+slurm.options",
    "platform.device=A100-40GB",
)
CUDA, ASCEND = "+env.CUDA_VISIBLE_DEVICES", "+env.ASCEND_RT_VISIBLE_DEVICES"
IMAGE = "kubernetes.image"
OLD = f"{IMAGE}=vllm/vllm-openai:v0.11.0"


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("VLLM_API_KEY", raising=False)


@pytest.mark.parametrize(
    ("code", "severity", "shared", "bad", "good"),
    [
        ("tp-across-nodes", "warning", R1, "parallel.tp=16", "parallel.tp=8 parallel.pp=2"),
        ("rendezvous-open", "warning", "", TWO, FLUX),
        ("cluster-head", "error", f"{TWO} cluster.rank=1", "", "cluster.head=gpu01"),
        ("cluster-head", "error", TWO, "cluster.head=10.0.0.1:29500", "cluster.head=10.0.0.1"),
        ("cluster-rank", "error", f"{TWO} cluster.head=a", "cluster.rank=2", "cluster.rank=1"),
        ("cluster-rank", "error", f"{TWO} {SLURM}", "cluster.rank=0", ""),
        ("ray-unsupported", "error", "cluster.ray=true", TWO, f"{R1} parallel=tp8 parallel.pp=2"),
        ("ray-unsupported", "error", f"{R1} parallel=tp8 parallel.pp=2 {SLURM}", "cluster.ray=true", ""),
        ("scheduler-unused", "note", f"{FLUX} slurm.partition=a", "", SLURM),
        ("job-server-open", "note", SMALL, SLURM, ""),
        ("slurm-devices", "error", f"{TP4} {SLURM}", "slurm.gres=gpu:2", "slurm.gres=gpu:4"),
        ("slurm-devices", "error", f"{TP4} {SLURM}", "slurm.gres=gpu:h100:2", "slurm.gres=gpu:h100:8"),
        ("slurm-devices", "error", f"{TP4} {SLURM}", "slurm.gres=gpu:h100", "slurm.gres=gpu:h100:4"),
        ("slurm-devices", "error", f"{TP4} {SLURM}", "slurm.gres='tmp:9,gpu'", "slurm.gres='tmp:1,gpu:4'"),
        (
            "slurm-devices",
            "error",
            f"{TP4} {SLURM}",
            f"{OPTION}.gpus_per_node=2",
            f"{OPTION}.gpus_per_node=4",
        ),
        ("slurm-devices", "error", f"{TP4} {SLURM}", f"{OPTION}.gpus-per-task=h100:1", ""),
        ("slurm-devices", "error", f"{TP4} {SLURM}", f"{OPTION}.gres=gpu:2", f"{OPTION}.gres=gpu:4"),
        ("slurm-devices", "error", f"{TWO} {SLURM}", f"{OPTION}.gpus=2", f"{OPTION}.gpus=4"),
        ("slurm-devices", "error", f"{TP4} {SLURM} slurm.gres=gpu:1", "", f"{OPTION}.exclusive=true"),
        ("slurm-devices", "error", f"{SMALL} {SLURM}", "slurm.gres=npu:1", "platform=npu slurm.gres=gpu:1"),
        ("slurm-devices", "warning", f"{SMALL} {SLURM}", "slurm.gres=tmp:9", "slurm.gres='tmp:9,gpu:1'"),
        ("slurm-devices", "warning", f"{SMALL} {SLURM} slurm.gres=gpu:1", "platform=cpu", ""),
        ("slurm-devices", "warning", f"{SMALL} {SLURM} slurm.gres=gpu:a100:1", "platform.device=A10", A100),
        ("job-visible-devices", "error", f"{TP4} {PODS}", f"{CUDA}='4,5,6,7'", f"{CUDA}='3,2,1,0'"),
        ("job-visible-devices", "error", f"{TP4} {SLURM} {CUDA}='4,5,6,7'", "", "slurm.gres=gpu:8"),
        ("job-visible-devices", "error", f"{SMALL} {PODS}", f"{CUDA}='1,0'", f"{CUDA}='0,1'"),
        ("job-visible-devices", "error", f"{SMALL} {PODS}", f"{CUDA}=GPU-1234abcd", ""),
        ("job-visible-devices", "error", f"{SMALL} platform=npu {PODS}", f"{ASCEND}=4", f"{ASCEND}=0"),
        ("kubernetes-image", "error", f"{SMALL} {PODS} {IMAGE}=vllm/vllm-openai:latest", "platform=npu", ""),
        (
            "version-contradicted",
            "error",
            f"{SMALL} {PODS} {OLD}",
            "versions.vllm=0.30.0",
            "versions.vllm=0.11.0",
        ),
        ("job-unattended", "error", f"{SMALL} {PODS}", "workload=generate", "workload=serve"),
        ("job-unattended", "error", f"{SMALL} {SLURM} workload=bench", "slurm.detach=true", ""),
        ("slurm-option", "error", f"{FLUX} {SLURM}", "slurm.time=2h", "slurm.time=2-0:30"),
        ("slurm-option", "error", f"{FLUX} {SLURM}", "+slurm.options.output=x", "+slurm.options.qos=x"),
        ("slurm-option", "note", f"{FLUX} {SLURM}", "slurm.time=5400", "slurm.time=90"),
        ("node-markers", "note", "", TWO, FLUX),
        ("kubernetes-name", "error", f"{FLUX} {PODS}", "kubernetes.name=My_Run", "kubernetes.name=my-run"),
        ("kubernetes-name", "error", f"{FLUX} {PODS}", "kubernetes.shared_memory=8GB", ""),
        ("kubernetes-image", "warning", f"{FLUX} {PODS}", "", "kubernetes.image=example.test:5000/a/b:1"),
        ("kubernetes-storage", "warning", f"{FLUX} {PODS}", "", "kubernetes.claim=weights"),
        ("kubernetes-storage", "warning", f"{SMALL} {PODS} model.path=/data/m", "", "kubernetes.claim=c"),
    ],
)
def test_a_fault_and_its_good_neighbour(code, severity, shared, bad, good):
    judgement = dry(f"{shared} {bad}".split())
    assert code in codes(judgement, severity)
    neighbour = dry(f"{shared} {good}".split())
    assert code not in codes(neighbour, severity) and neighbour.verdict != "reject"
    if overrides := finding(judgement, code).overrides:
        assert code not in codes(dry([*f"{shared} {bad}".split(), *overrides]), severity)


def test_slurm_is_needed_only_for_a_real_run(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert codes(dry(f"{FLUX} {SLURM}", mode="run")) == {"slurm-absent"}
    assert not codes(dry(f"{FLUX} {SLURM}"))


def test_a_pasted_command_gets_no_cluster_warning():
    command = "vllm serve deepseek-ai/DeepSeek-R1 -tp 16 --nnodes 2 --node-rank 0 --master-addr 10.0.0.1"
    judgement = check(command, "platform=cuda platform.nodes=2 platform.devices=8")
    assert not {"tp-across-nodes", "rendezvous-open"} & codes(judgement, "warning")
    assert "tp-across-nodes" in codes(judgement, "note")
