#!/usr/bin/env bash
# Run a command beside a throwaway one-node Slurm cluster:  scripts/one_node_slurm.sh COMMAND…
#
# It needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2. The daemons and the command share a
# network namespace that has only loopback, so they cannot meet a real cluster. The node's two "a40" GPUs are stand-ins:
# Slurm counts them and sets CUDA_VISIBLE_DEVICES, and torch cannot use them.
set -euo pipefail

fail() {
    echo "one_node_slurm.sh: $1" >&2
    exit 2
}

if [ "${1:-}" != --isolated ]; then
    [ $# -gt 0 ] || fail "give the command to run."
    [ "$(id -u)" = 0 ] || fail "run this as root, in a container or a virtual machine."
    for program in slurmctld slurmd sbatch munged ip; do
        command -v $program >/dev/null || fail "no $program. apt-get install slurmctld slurmd slurm-client munge iproute2"
    done
    exec unshare --net -- "$0" --isolated "$@"
fi
shift

unset "${!SLURM_@}" "${!SBATCH_@}"
home=$(mktemp -d)
node=$(hostname -s)
export SLURM_CONF=$home/slurm.conf HOLDER_TEST_CLUSTER=$home
daemons=()

stop() {
    timeout 10 scancel --quiet --partition=gpu || true
    for _ in {1..20}; do
        [ -n "$(timeout 2 squeue --noheader)" ] || break
        sleep 0.5
    done
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$home"
}
trap stop EXIT

start() {
    "$@" &>"$home/$1.log" &
    daemons+=($!)
}

# wait_until COMMAND…: give it half a minute to succeed.
wait_until() {
    for _ in {1..150}; do
        "$@" && return
        sleep 0.2
    done
    tail -n 10 "$home"/*.log >&2
    fail "the cluster did not start."
}

node_is_idle() {
    [ "$(sinfo --noheader --format=%T 2>/dev/null)" = idle ]
}

# Slurm resolves names with AI_ADDRCONFIG, which wants an IPv4 address other than 127.0.0.1.
ip link set lo up
ip address add 127.0.0.2/8 dev lo

cat >"$SLURM_CONF" <<CONF
ClusterName=holder
SlurmUser=root
SlurmctldHost=$node(127.0.0.1)
NodeName=$node NodeAddr=127.0.0.1 CPUs=8 RealMemory=131072 Gres=gpu:a40:2
PartitionName=gpu Nodes=$node Default=YES
GresTypes=gpu
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory

# The node claims more than the machine has, and needs no cgroups.
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none

# Short waits: a requeued job may start again once its credential has expired.
AuthInfo=socket=$home/munge.socket,cred_expire=10
KillWait=3
SchedulerParameters=batch_sched_delay=0,sched_interval=2

StateSaveLocation=$home/controller
SlurmdSpoolDir=$home/node
SlurmctldPidFile=$home/controller.pid
SlurmdPidFile=$home/node.pid
CONF
echo 'Name=gpu Type=a40 File=/dev/tty[1-2]' >"$home/gres.conf"
mkdir "$home/controller" "$home/node"

mungekey --create --keyfile="$home/munge.key"
start munged --foreground --force --key-file="$home/munge.key" --socket="$home/munge.socket" \
    --pid-file="$home/munge.pid" --seed-file="$home/munge.seed"
wait_until test -S "$home/munge.socket"
start slurmctld -D
start slurmd -D
wait_until node_is_idle

"$@"
