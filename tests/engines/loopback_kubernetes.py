"""A real Kubernetes control plane on loopback. It has no node until a test plays one (played_node.py)."""

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

import httpx
import pytest
from command_line import until

from launcher.facts.ports import free_port

BIN = Path(__file__).parents[2] / ".engines/kubernetes/bin"
EVERYTHING = "all,configmaps,secrets,leaderworkersets,endpointslices"
CONTROLLERS = "deployment,replicaset,statefulset,job,garbagecollector,serviceaccount,resourcequota"
POD_TEMPLATE = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
# The fields that we use. LWS_CRD names a file with the published definition, to use in its place.
LEADER_WORKER_SPEC = {
    "type": "object",
    "required": ["leaderWorkerTemplate"],
    "properties": {
        "replicas": {"type": "integer"},
        "startupPolicy": {"type": "string", "enum": ["LeaderCreated", "LeaderReady"]},
        "leaderWorkerTemplate": {
            "type": "object",
            "required": ["workerTemplate"],
            "properties": {
                "size": {"type": "integer"},
                "restartPolicy": {"type": "string", "enum": ["RecreateGroupOnPodRestart", "None"]},
                "leaderTemplate": POD_TEMPLATE,
                "workerTemplate": POD_TEMPLATE,
            },
        },
    },
}


def leader_worker_definition():
    if published := os.environ.get("LWS_CRD"):
        return Path(published).read_text()
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": LEADER_WORKER_SPEC}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "leaderworkersets.leaderworkerset.x-k8s.io"},
        "spec": {
            "group": "leaderworkerset.x-k8s.io",
            "names": {"kind": "LeaderWorkerSet", "plural": "leaderworkersets"},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


class Kubernetes:
    """Its config has the contexts `admin`, the current one, and `guest`, who may do nothing."""

    def __init__(self, home):
        self.home, self.port = home, free_port()
        self.url, tokens = f"https://127.0.0.1:{self.port}", {"admin": token_hex(), "guest": token_hex()}
        (home / "tokens").write_text("{admin},admin,1,system:masters\n{guest},guest,2\n".format(**tokens))
        config = {
            "current-context": "admin",
            "clusters": [{"name": "here", "cluster": {"server": self.url, "insecure-skip-tls-verify": True}}],
            "users": [{"name": name, "user": {"token": token}} for name, token in tokens.items()],
            "contexts": [{"name": name, "context": {"cluster": "here", "user": name}} for name in tokens],
        }
        (home / "config").write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        self.env = {
            "KUBECONFIG": str(home / "config"),
            "KUBECACHEDIR": str(home / "cache"),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        }
        headers = {"Authorization": f"Bearer {tokens['admin']}"}
        self.api = httpx.Client(base_url=self.url, headers=headers, verify=False, trust_env=False, timeout=60)

    def __call__(self, *words, stdin="", status=0):
        text = stdin if isinstance(stdin, str) else json.dumps(stdin)
        argv = [BIN / "kubectl", *words]
        done = subprocess.run(argv, env=os.environ | self.env, input=text, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def is_ready(self):
        with suppress(httpx.HTTPError):
            return self.api.get("/readyz").is_success
        return False

    def namespace(self):
        """A new one, in which pods can be made."""
        name = f"test-{token_hex(3)}"
        self.api.post("/api/v1/namespaces", json={"metadata": {"name": name}}).raise_for_status()
        until(lambda: self.api.get(f"/api/v1/namespaces/{name}/serviceaccounts/default").is_success)
        return name

    def pods(self, namespace):
        return self.api.get(f"/api/v1/namespaces/{namespace}/pods").json()["items"]

    def everything(self, namespace):
        return self("get", EVERYTHING, "-n", namespace, "-o", "name").split()


@contextmanager
def kubernetes_cluster():
    if not (BIN.parent / "ready").exists():
        pytest.fail("Kubernetes is not installed: run scripts/install_kubernetes.sh", pytrace=False)
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kubernetes-")))
        cluster, log, daemons = Kubernetes(home), stack.enter_context((home / "daemons.log").open("w")), []
        stack.enter_context(cluster.api)

        def daemon(name, **flags):
            argv = [BIN / name, *(f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items())]
            daemons.append(stack.enter_context(subprocess.Popen(argv, cwd=home, stdout=log, stderr=log)))
            stack.callback(daemons[-1].kill)

        def is_ready():
            assert all(one.poll() is None for one in daemons), (home / "daemons.log").read_text()[-4000:]
            return cluster.is_ready()

        subprocess.run(["openssl", "genrsa", "-out", home / "accounts.key"], capture_output=True, check=True)
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        daemon(
            "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        daemon(
            "kube-apiserver",
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=cluster.port,
            cert_dir=home,
            token_auth_file="tokens",
            authorization_mode="RBAC",
            service_account_key_file="accounts.key",
            service_account_signing_key_file="accounts.key",
            service_account_issuer=cluster.url,
            service_cluster_ip_range="10.96.0.0/16",
            endpoint_reconciler_type="none",
            disable_admission_plugins="TaintNodesByCondition",  # no controller here would lift the taint
        )
        until(is_ready)
        cluster("create", "-f", "-", stdin=leader_worker_definition())
        common = {"kubeconfig": "config", "secure_port": 0, "leader_elect": "false"}
        daemon("kube-controller-manager", controllers=CONTROLLERS, **common)
        daemon("kube-scheduler", **common)
        yield cluster
