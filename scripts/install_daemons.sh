#!/bin/sh
# Install Debian's Slurm, OpenSSH and Podman for the tests, which run their own daemons on loopback.
set -eu

set -- slurmctld slurmd slurm-client munge openssh-server openssh-client podman runc catatonit
if [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" -eq $# ]; then
    exit 0
fi
if [ "$(id -u)" -ne 0 ]; then
    exec sudo sh "$0"
fi

# Debian starts a service as it installs it, unless this policy says no.
policy=/usr/sbin/policy-rc.d
if [ ! -e "$policy" ]; then
    trap 'rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod +x "$policy"
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
