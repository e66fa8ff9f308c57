#!/bin/sh
# Install a Kubernetes control plane for the tests, which run it on loopback.
set -eu

target="$(cd "$(dirname "$0")/.." && pwd)/.engines/kubernetes"
if [ -e "$target/ready" ]; then
    exit 0
fi
if ! command -v micromamba >/dev/null; then
    echo "The Kubernetes tests need micromamba, to install etcd and Kubernetes from conda-forge." >&2
    exit 1
fi
rm -rf "$target"
micromamba create --quiet --yes --prefix "$target" --override-channels --channel conda-forge \
    kubernetes-server=1.34 kubernetes-client=1.34 etcd
touch "$target/ready"
