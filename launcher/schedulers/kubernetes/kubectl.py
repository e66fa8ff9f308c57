"""The user's kubectl, held to one cluster and namespace."""

import json
import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from launcher.core.errors import RunError
from launcher.core.secrets import scrub_log
from launcher.schedulers.kubernetes.pod import Manifest

COMMAND_SECONDS = 60
OWN_LOG_LINE = re.compile(r"[EWI]\d{4} \d\d:|Warning: ")
# The launcher holds this shell's input, so the command ends even when the launcher gets SIGKILL.
TETHER = 'exec 3<&0; (read -r _ <&3; kill 0) >/dev/null 2>&1 & exec "$@" 3<&- </dev/null'


class KubectlError(RunError):
    pass


class Kubectl(Struct, frozen=True):
    namespace: str = ""
    context: str = ""
    config: str = ""  # KUBECONFIG

    def __call__(self, *words: str, stdin: str = "", seconds: float = COMMAND_SECONDS) -> bytes:
        done = self.attempt(*words, stdin=stdin, seconds=seconds)
        if done.returncode:
            raise KubectlError(complaint(done.stderr) or f"kubectl {words[0]} exited with {done.returncode}")
        return done.stdout

    def attempt(
        self, *words: str, stdin: str = "", seconds: float = COMMAND_SECONDS
    ) -> "subprocess.CompletedProcess[bytes]":
        try:
            return subprocess.run(
                self.argv(words),
                input=stdin.encode(),
                env=self._env(),
                capture_output=True,
                timeout=seconds,
                start_new_session=True,  # Ctrl-C must not cut an apply or a delete short
            )
        except subprocess.TimeoutExpired:
            raise KubectlError(f"kubectl {words[0]} gave no answer within {seconds:g} s") from None
        except OSError as problem:
            raise KubectlError(f"cannot run kubectl: {problem.strerror}") from None

    def get(self, *words: str, seconds: float = COMMAND_SECONDS) -> list[Manifest]:
        found = document(self("get", *words, "--ignore-not-found", "-o", "json", seconds=seconds))
        return found.get("items", [found] if "metadata" in found else [])

    def start(self, *words: str, stderr: int = subprocess.DEVNULL) -> "subprocess.Popen[bytes]":
        """A lasting command. `release` ends it."""
        return subprocess.Popen(
            ["/bin/sh", "-c", TETHER, "sh", *self.argv(words)],
            env=self._env(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
        )

    def host_of(self, service: str) -> str:
        """As other pods name it."""
        return f"{service}.{self.namespace}.svc" if self.namespace else service

    def argv(self, words: tuple[str, ...]) -> list[str]:
        """The flags come last, but before the words of a command for a pod."""
        flags = {"context": self.context, "namespace": self.namespace}
        end = words.index("--") if "--" in words else len(words)
        own = (f"--{name}={value}" for name, value in flags.items() if value)
        return ["kubectl", *words[:end], *own, *words[end:]]

    def _env(self) -> dict[str, str]:
        return os.environ | {"KUBECONFIG": self.config}


def release(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin
    process.stdin.close()


def document(output: bytes) -> Manifest:
    with suppress(ValueError):
        if isinstance(found := json.loads(output), dict):
            return found
    return {}


def complaint(stderr: bytes) -> str:
    lines = [line for line in stderr.decode(errors="replace").splitlines() if not OWN_LOG_LINE.match(line)]
    # An error about a patch quotes the whole object, and gives the reason last.
    kept = dict.fromkeys(line for line in lines if len(line) < 2000)
    return scrub_log("\n".join(list(kept)[-5:]).strip())


def current(namespace: str | None) -> Kubectl:
    """Where the user's kubectl points now. This contacts no cluster."""
    if not shutil.which("kubectl"):
        raise RunError("kubectl is not on PATH. Install it, or leave out kubernetes.apply for the manifests.")
    files = filter(None, os.environ.get("KUBECONFIG", "").split(os.pathsep))
    config = os.pathsep.join(str(Path(file).absolute()) for file in files)
    try:
        shown = document(Kubectl(config=config)("config", "view", "--minify", "-o", "json"))
    except KubectlError as problem:
        if "KUBERNETES_SERVICE_HOST" in os.environ:  # in a pod, kubectl uses that pod's account
            return Kubectl(namespace or "", config=config)
        raise RunError(
            f"kubectl has no cluster to use ({problem}). Set KUBECONFIG, or run: kubectl config use-context"
        ) from None
    usual = (shown.get("contexts") or [{}])[0].get("context", {}).get("namespace")
    return Kubectl(namespace or usual or "default", shown.get("current-context", ""), config)
