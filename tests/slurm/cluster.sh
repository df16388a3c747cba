#!/usr/bin/env bash
# A one-node Slurm from Debian's packages (slurm-wlm, munge), with all its files in one folder.
#   cluster.sh start FOLDER PORT   then:  export SLURM_CONF=FOLDER/slurm.conf
#   cluster.sh stop FOLDER
set -euo pipefail
PATH=$PATH:/usr/sbin
mkdir -p "$2"
folder=$(cd "$2" && pwd)
export SLURM_CONF=$folder/slurm.conf

if [ "$1" = stop ]; then
    scancel --full --signal=KILL --user "$(id -un)" || true
    for daemon in slurmd slurmctld munged; do kill "$(cat "$folder/$daemon.pid")" || true; done
    exit
fi

mkdir -p "$folder/state" "$folder/spool"
mungekey --create --force --keyfile "$folder/munge.key"
munged --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
    --pid-file "$folder/munged.pid" --log-file "$folder/munged.log" --seed-file "$folder/munge.seed"
cat > "$SLURM_CONF" <<CONF
ClusterName=harness
SlurmctldHost=localhost
SlurmctldPort=$3
SlurmdPort=$(($3 + 1))
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$folder/munge.socket,cred_expire=10
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
KillWait=1
ReturnToService=2
NodeName=localhost CPUs=2
PartitionName=main Nodes=localhost Default=YES
CONF
slurmctld
slurmd -N localhost
for _ in $(seq 60); do
    [ "$(sinfo --noheader --format=%t)" = idle ] && exit
    sleep 0.5
done
echo "Slurm did not come up. See $folder/slurmctld.log and slurmd.log" >&2
exit 1
