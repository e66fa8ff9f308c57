#!/bin/sh
# Install Debian's Slurm for the cluster tests, which run their own daemons on loopback.
set -eu

if command -v sbatch >/dev/null && [ -x /usr/sbin/slurmd ] && [ -x /usr/sbin/slurmctld ] && [ -x /usr/sbin/munged ]; then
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
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends slurmctld slurmd slurm-client munge
