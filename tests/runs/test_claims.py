"""Launches on one machine keep off each other's devices and ports."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Barrier

import pytest
from command_line import until
from helpers import codes, dry, finding

from launcher.core import claims
from launcher.core.call import one_call
from launcher.core.claims import Claim, held, holding, port_holder
from launcher.facts import taken
from launcher.facts.ports import free_port
from launcher.runs.claims import claimed
from launcher.runs.run import Refusal
from launcher.schedulers.dispatch import plan_launch

pytestmark = pytest.mark.usefixtures("own_cache")
VISIBLE = "CUDA_VISIBLE_DEVICES"


def cards(*free, name="NVIDIA H100 80GB HBM3"):
    return "".join(f"{n}, GPU-{n}abc, 81559, {mib}, 570.86, {name}, 9.0\n" for n, mib in enumerate(free))


def npus(*numbers):
    rows = "| {0} 910B2 | OK | 88.1 32 0 / 0 |\n| 0 | 0000:{0}A:00.0 | 0 0 / 0 3400 / 65536 |\n"
    return "| npu-smi 25.2.0 Version: 25.2.0 |\n" + "".join(map(rows.format, numbers))


def devices(launch):
    return [process.env.get(launch.platform.visible_variable) for process in plan_launch(launch).processes]


@pytest.fixture
def judged(stand_in, tool, model, llama):
    """A real run's judgement of an 8B server, on a machine with four cards."""
    tool("nvidia-smi", cards(81000, 81000, 81000, 81000))
    words = f"{model(llama)} platform=cuda {stand_in} engine.max_model_len=4096"
    return one_call()(lambda more="", mode="run": dry(f"{words} {more}", mode))


@pytest.fixture
def start(judged, monkeypatch):
    """Claims what the judgement needs, until the test ends."""
    monkeypatch.setattr("launcher.runs.claims.name_in", lambda folder: folder.name)
    with ExitStack() as stack:

        def claim(one="", name="chat", **options):
            one = judged(one) if isinstance(one, str) else one
            folder = Path("/runs", name)
            return stack.enter_context(claimed(one.launch, folder, asked=one.case.spec, **options))

        yield claim


@pytest.fixture(autouse=True)
def usual_port(monkeypatch):
    monkeypatch.setattr(taken, "DEFAULT_PORT", port := free_port())
    return port


def test_a_claim_is_seen_while_its_holder_is_suspended_and_goes_when_it_is_killed(tmp_path):
    folder = str(tmp_path / ("a long name, é " * 15) / os.urandom(100).hex())
    code = f"\nwith holding(Claim('x', {folder!r}, {{'d': 0.5}}, [])): print(flush=True); input()"
    words = [sys.executable, "-IS", "-c", Path(claims.__file__).read_text() + code]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        try:
            holder.stdout.readline()
            holder.send_signal(signal.SIGSTOP)
            assert Claim("x", folder, {"d": 0.5}, []) in held()
        finally:
            holder.kill()
    assert folder not in [claim.folder for claim in held()]


def test_what_is_no_claim_is_left_out_and_text_is_made_printable(tmp_path):
    with (
        socket.socket(socket.AF_UNIX) as junk,
        holding(Claim("a\x1b[2J", str(tmp_path), {}, [])),
        holding(Claim("b", str(tmp_path), [1], None)),
    ):
        junk.bind(f"\0launch-claim/{os.getpid()}/0/junk")
        assert [claim.name for claim in held() if claim.folder == str(tmp_path)] == ["a?[2J"]


@pytest.mark.parametrize(("host", "clash"), [("0.0.0.0", True), ("localhost", True), ("127.0.0.2", False)])
def test_a_port_is_held_only_on_its_address(host, clash):
    assert bool(port_holder([Claim("a", "a", {}, [("127.0.0.1", 80)])], host, 80)) == clash


@pytest.mark.parametrize("mode", ["run", "dry-run"])
def test_free_devices_are_picked(judged, start, mode):
    start(f"+env.{VISIBLE}=1")
    second = judged("parallel.tp=2", mode)
    assert devices(second.launch) == ["0,2"] and not codes(second)
    assert f"{VISIBLE}=0,2: chat (/runs/chat) holds device 1" in second.launch.decisions


def test_a_plan_for_another_machine_is_left_alone(judged, start):
    start()
    assert devices(judged("platform.device=H200", "dry-run").launch) == ["0"]


def test_devices_that_other_programs_fill_come_last(judged, start, tool):
    tool("nvidia-smi", cards(9000, 81000, 72000))
    assert [devices(start()) for _ in range(2)] == [["1"], ["2"]]
    assert devices((last := judged()).launch) == ["0"] and "memory-in-use" in codes(last, "warning")


@pytest.mark.parametrize("spelling", ["0", "GPU-0abc", "GPU-0a"])
def test_a_named_device_that_is_held_is_refused(judged, start, spelling):
    start()
    refusal = finding(judged(f"+env.{VISIBLE}={spelling}"), "devices-busy")
    assert refusal.severity == "error" and "chat (/runs/chat) holds device" in refusal.message
    assert "`launch stop chat`" in refusal.fix
    assert devices(start(" ".join(refusal.overrides), "code")) == ["1"]
    assert "devices-busy" in codes(judged(f"+env.{VISIBLE}={spelling}", "dry-run"), "warning")


def test_a_refusal_names_no_other_hardware_as_its_fix(judged, start):
    start("parallel.tp=4")
    assert finding(judged(), "devices-busy").fix == "Free enough with `launch stop chat`, or wait."


@pytest.mark.parametrize("exported", [True, False])
def test_a_longer_list_is_a_pool(judged, start, monkeypatch, exported):
    words = "" if exported else f"\"+env.{VISIBLE}='3,1'\""
    if exported:
        monkeypatch.setenv(VISIBLE, "3,1")
    assert [devices(start(words))[0][0] for _ in range(2)] == ["3", "1"]
    assert bool(finding(judged(words), "devices-busy").overrides) != exported


def test_a_count_of_devices_does_not_say_which(start):
    assert [devices(start("platform.devices=2 parallel.tp=2")) for _ in range(2)] == [["0,1"], ["2,3"]]


def test_an_automatic_layout_keeps_to_the_free_devices(judged, start):
    start("parallel.tp=2")
    assert devices(judged("parallel=auto").launch) == ["2,3"]


def test_servers_share_a_device_while_their_fractions_add_up(judged, start):
    share = f"+env.{VISIBLE}=0 engine.memory_fraction="
    start(f"{share}0.6")
    assert "holds 0.6 of device 0" in finding(judged(f"{share}0.5"), "devices-busy").message
    assert "devices-busy" in codes(judged(f"+env.{VISIBLE}=0"))
    assert devices(judged("engine.memory_fraction=0.3").launch) == ["1"]
    assert not codes(second := judged(f"{share}0.3")) and devices(start(second, "code")) == ["0"]
    assert "devices-busy" in codes(judged(f"{share}0.3"))


def test_mig_slices_are_devices_of_their_own(judged, start, tool):
    slices = "GPU 0: H100 (UUID: GPU-0abc)\n" + "".join(
        f"  MIG 3g.40gb Device {n}: (UUID: MIG-{n}def)\n" for n in range(2)
    )
    tool("nvidia-smi", cards(81000), f"[ $1 = -L ] && echo '{slices}' && exit")
    start()
    refusal = finding(judged(f"+env.{VISIBLE}=MIG-0def"), "devices-busy")
    assert devices(start(" ".join(refusal.overrides))) == ["MIG-1def"]


def test_a_smaller_card_is_judged_as_what_it_is(judged, start, tool):
    tool("nvidia-smi", cards(81000) + "1, GPU-small, 4096, 4000, 570.86, NVIDIA T400, 7.5\n")
    early = judged()
    start()
    assert "memory-weights" in codes(judged())
    with pytest.raises(Refusal):
        start(early)


def test_npus_stay_in_rising_order_and_containers_count_their_own(judged, start, tool):
    tool("npu-smi", npus(0, 1, 2))
    start("platform=npu +env.ASCEND_RT_VISIBLE_DEVICES=1")
    second = judged("platform=npu parallel.tp=2")
    assert second.launch.devices_taken == ("0", "2") and "ascend-device-order" not in codes(second)
    tool("npu-smi", npus(4, 5))
    assert "devices-busy" not in codes(judged("platform=npu parallel.tp=2"))


def test_launches_of_one_instant_get_different_devices_and_ports(judged, start):
    verdicts, together = [judged() for _ in range(4)], Barrier(4)

    def race(one):
        together.wait()
        return start(one)

    late = judged()
    with ThreadPoolExecutor(4) as threads:
        launches = list(threads.map(race, verdicts))
    assert sorted(map(devices, launches)) == [["0"], ["1"], ["2"], ["3"]]
    assert len({taken.port_of(launch) for launch in launches}) == 4
    with pytest.raises(Refusal) as lost:
        start(late)
    assert lost.value.finding.code == "devices-busy"
    assert devices(start(late, ignore=["devices-busy"])) == ["0"]


def test_a_named_port_is_refused_though_nothing_listens(judged, start):
    words = f"serve.port={free_port()}"
    early = judged(words)
    start(words)
    refusal = finding(judged(words), "port-busy")
    assert "chat (/runs/chat) holds it" in refusal.message and "`launch stop chat`" in refusal.fix
    assert not codes(judged(" ".join(refusal.overrides)))
    with pytest.raises(Refusal, match="chat"):
        start(early)


def test_without_a_named_port_the_next_free_one_is_taken(judged, usual_port):
    with socket.create_server(("127.0.0.1", usual_port)):
        moved = judged()
    assert not codes(moved) and moved.launch.spec.serve.port > usual_port
    assert f"another program holds port {usual_port}" in moved.launch.decisions[-1]


def test_replicas_take_devices_and_a_block_of_ports_for_all(judged, start):
    early = judged("serve.replicas=2")
    first, second = start("serve.replicas=2"), start(early, "code")
    assert devices(first)[:2] + devices(second)[:2] == ["0", "1", "2", "3"]
    ports = plan_launch(first).ports
    assert not set(ports) & set(plan_launch(second).ports)
    named = judged(f"serve.replicas=2 router.first_port={ports[0] - 1}")
    assert {"port-busy", "devices-busy"} <= codes(named)


def test_the_cpu_is_never_claimed(judged, start):
    start("platform=cpu")
    assert "devices-busy" not in codes(judged("platform=cpu"))


def test_commands_in_other_folders_keep_apart(tool, cli, stand_in):
    tool("nvidia-smi", cards(81000, 81000))
    cli.env["PATH"], words = os.environ["PATH"], ("model=flux", "platform=cuda", stand_in)
    slow = [cli.start(*words, "+env.SECONDS_EACH=600", "--output", f"runs/{n}") for n in range(2)]

    def mine():
        return [claim for claim in held() if claim.folder.startswith(str(cli.folder))]

    until(lambda: len(mine()) == 2 or any(one.poll() is not None for one in slow))
    first, second = mine()
    assert first.devices.keys().isdisjoint(second.devices)
    (refused,) = cli.runs(*words, status=3)
    assert first.folder in refused["findings"][0]["message"]
    cli(*words, "--ignore", "devices-busy")
    slow[0].kill()
    slow[0].wait()
    points = cli.runs("-m", *words, "sweep.side_by_side=true", "+env.POINT=1,2")
    used = {point["plan"]["ranks"][0]["device"] for point in points}
    assert used == {next(iter(first.devices)).split("GPU-")[1][0]}
