"""scheduler=ssh with a made-up client, which runs each command in a folder named after the host."""

import json
import socket

import pytest
from helpers import codes, finding

from launcher import api
from launcher.config.compose import expand
from launcher.core.call import one_call
from launcher.core.site import Site
from launcher.core.spec import Cluster
from launcher.facts.hosts import network
from launcher.facts.hosts.machines import Machine
from launcher.judge import case_for, launch_of
from launcher.judge.catalogue import reports_of, rules_for

SSH = """while [ "$1" != -- ]; do shift; done
echo "$2" >> {0}/logins; cd {0}/"$2" || exit 255
HOME=$PWD PATH=$PWD:/usr/bin:/bin exec /bin/sh -c "$3"
"""
TWO = ("scheduler=ssh", "cluster.hosts=[a,b]")
FOLDER = ("model=hf", "model.path=/proc/self/cwd/model", "platform=cpu", "parallel.tp=2")
CARD = "{}, GPU-{}, {}, {}, 570.86, NVIDIA {}, 9.0"


@pytest.fixture
def put(tmp_path, tool):
    """Writes a file on hosts."""
    tool("ssh", "", before=SSH.format(tmp_path))

    def write(hosts, name, content=""):
        for host in hosts:
            (path := tmp_path / host / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content))
            path.chmod(0o755)

    write("ab", "profile")
    return write


def reports(words, code):
    with one_call():
        (point,) = expand(words)
        launch = launch_of(case_for(point, {}), "run")
        found = [report for _, report in reports_of(launch, rules_for(launch, [code]))]
    return launch, [f"{report.severity}: {report.message}" for report in found]


def test_a_dry_run_asks_no_host_and_takes_nothing_from_this_machine(put, tool, tmp_path, monkeypatch):
    tool("npu-smi", "", before=f"touch {tmp_path}/logins")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    run = api.plan("model=flux", "parallel=usp4", *TWO)
    assert not (tmp_path / "logins").exists() and "ssh-unchecked" in codes(run, "note")
    assert (run.spec.platform.name, run.spec.platform.nodes) == ("cuda", 2)
    seen = [(one.site.host, one.argv[0], one.env["CUDA_VISIBLE_DEVICES"]) for one in run.plan.processes]
    assert seen == [("a", "python3", "0,1"), ("b", "python3", "0,1")]


@pytest.mark.parametrize(
    "hosts", [[], ["-v"], ["a b"], ["a;b"], ["a:22"], ["me@-x"], [""], ["a", "a"], ["a\n"]]
)
def test_bad_names_never_reach_ssh(put, tmp_path, hosts):
    (tmp_path / "conf/hosts").mkdir(parents=True)
    text = json.dumps({"cluster": {"hosts": hosts}})
    (tmp_path / "conf/hosts/bad.yaml").write_text(f"# @package _global_\n{text}")
    words = ("model=smollm2", "scheduler=ssh", "+hosts=bad")
    run = api.run(*words, config_dirs=[tmp_path / "conf"], output=tmp_path / "runs")
    assert "ssh-hosts" in codes(run) and not (tmp_path / "logins").exists()


@pytest.mark.parametrize("host", ["me@n1.example", "me@corp@n_1", "10.0.0.1", "fd00::1", "ssh://me@n1:2222"])
def test_good_names_pass(host):
    assert api.plan("model=smollm2", "scheduler=ssh", f"cluster.hosts=['{host}']").verdict == "accept"


@pytest.mark.parametrize(("typed", "host"), [((), "@HEAD@"), (("serve.host=127.0.0.1",), "127.0.0.1")])
def test_a_server_stays_on_loopback_where_the_user_says_so(typed, host):
    assert api.plan("model=smollm2", "parallel.pp=2", *TWO, *typed).plan.server.host == host


def test_the_smallest_device_and_the_lowest_count_are_judged(put):
    small = [CARD.format(n, n, 24000, 24000, "small") for n in range(3)]
    put("a", "nvidia-smi", "#!/bin/sh\necho '{}'".format("\n".join(small)))
    put("b", "nvidia-smi", f"#!/bin/sh\necho '{CARD.format(0, 0, 81559, 81000, 'H100')}'")
    launch, said = reports(("model=smollm2", "parallel.pp=4", *TWO), "too-few-devices")
    assert launch.hardware.device.name == "small" and "1 on each of 2 nodes" in said[0]


@pytest.mark.parametrize(
    ("on_b", "expected"),
    [
        (["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors", "pytorch_model.bin"], ""),
        (["model-00001-of-00002.safetensors"], "error: /proc/self/cwd/model on b lacks 1"),
        (["model.safetensors"], "warning: /proc/self/cwd/model holds other weight files on b"),
        ([], "error: /proc/self/cwd/model on b holds no weight files"),
    ],
)
def test_only_the_files_that_would_be_loaded_must_agree(put, llama, on_b, expected):
    put("ab", "model/config.json", llama)
    for number in (1, 2):
        put("a", f"model/model-0000{number}-of-00002.safetensors", "x")
    for name in on_b:
        put("b", f"model/{name}", "x")
    launch, said = reports((*FOLDER, *TWO), "ssh-weights")
    assert launch.language.heads == 32
    assert [text[: len(expected)] for text in said] == [expected] * bool(expected)


@pytest.mark.parametrize(("offline", "severity"), [("0", "warning"), ("1", "error")])
def test_cached_revisions_are_compared(put, llama, own_cache, offline, severity):
    for host in "ab":
        put(host, "hf/hub/models--org--model/refs/main", host * 40)
        put(host, f"hf/hub/models--org--model/snapshots/{host * 40}/config.json", llama)
        put(host, f"hf/hub/models--org--model/snapshots/{host * 40}/model.safetensors", "x")
    variables = ("+env.HF_HOME=hf", f"+env.HF_HUB_OFFLINE={offline}")
    launch, (said,) = reports((*FOLDER, "model.path=org/model", *variables, *TWO), "ssh-weights")
    assert said.startswith(severity) and "aaaaaaaaaaaa on a; bbbbbbbbbbbb on b" in said
    assert launch.model.source == "org/model on a"


def test_a_path_from_home_is_the_hosts_and_stays_text(put, llama, tmp_path):
    put("a", "it's $(touch x)/config.json", llama)
    launch, _ = reports(("model=hf", 'model.path="~/it\'s $(touch x)"', "platform=cpu", *TWO), "ssh-paths")
    assert launch.spec.model.path == f"{tmp_path}/a/it's $(touch x)" and launch.language
    assert not (tmp_path / "a/x").exists()


def test_a_port_that_the_user_names_is_not_moved(put, stand_in, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        words = ("model=smollm2", "platform=cpu", "parallel.pp=2", f"serve.port={holder.getsockname()[1]}")
        run = api.run(*words, stand_in, *TWO, output=tmp_path / "runs")
    assert codes(run) == {"ssh-port-busy"} and finding(run, "ssh-port-busy").overrides


class Host:
    """Stands in for a login to a machine with these addresses, which reaches those that start alike."""

    def __init__(self, node, login, **addresses):
        self.node, self.own = node, addresses | {"lo": "127.0.0.1"}
        self.machine = Machine(Site(("ssh", f"n{node}")), login_address=login, identity=str(node))

    def call(self, method, *given):
        if method == "reach":
            return [self.reach(address) for address, *_ in given[0]]
        if method == "listen":
            return given[0] in self.own.values() and (given[0], 1, "")
        return {"addresses": self.own, "claims": [], "resolve": given and given[0]}[method]

    def reach(self, address):
        near = [one for one in self.own.values() if one[:4] == address[:4] and one != address]
        return (near[0], None) if near else (None, "no route to host")


@pytest.mark.parametrize(
    ("login", "cluster", "expected"),
    [
        ("10.1.0.1", Cluster(), [("10.1.0.1", "eth0"), ("10.1.0.2", "eth1")]),
        ("127.0.0.1", Cluster(), [("10.1.0.1", "eth0"), ("10.1.0.2", "eth1")]),
        ("10.9.0.1", Cluster(), [("10.1.0.1", "eth0"), ("10.1.0.2", "eth1")]),
        ("10.1.0.1", Cluster(interface="ib0"), [("10.2.0.1", "ib0"), ("10.2.0.2", "ib0")]),
        ("10.1.0.1", Cluster(head="10.2.0.1"), [("10.2.0.1", "ib0"), ("10.2.0.2", "ib0")]),
    ],
)
def test_the_nodes_meet_on_a_network_that_they_share(login, cluster, expected):
    first = Host(0, login, docker0="172.17.0.1", wan="10.9.0.1", eth0="10.1.0.1", ib0="10.2.0.1")
    second = Host(1, "10.1.0.2", docker0="172.17.0.1", eth1="10.1.0.2", ib0="10.2.0.2")
    found = network._network([first, second], cluster)
    assert list(found.nodes) == expected and not found.blocked


def test_hosts_with_no_common_network_are_named():
    hosts = [Host(0, "10.1.0.1", eth0="10.1.0.1"), Host(1, "10.2.0.2", eth0="10.2.0.2")]
    assert network._network(hosts, Cluster()).blocked == (
        "n1 cannot reach n0 at 10.1.0.1:1 (no route to host)",
    )


def test_hosts_in_one_word_are_shown_as_a_list():
    run = api.plan("model=smollm2", "scheduler=ssh", "cluster.hosts='a, me@b'")
    assert any("cluster.hosts=[a,me@b]" in one.fix for one in run.findings)


def test_two_first_tries_get_their_fix():
    with pytest.raises(api.UsageError, match=r"cluster.hosts=\[a,b\]"):
        api.plan("model=smollm2", "scheduler=ssh", "cluster.hosts=a,b")
    refusal = api.plan("model=smollm2", "scheduler=ssh", "cluster.hosts=[a,b]").findings[0]
    assert (refusal.code, refusal.overrides) == ("ranks-per-node", ("parallel.dp=2",))
