# shellcheck shell=sh
# Waits for Hatchway's death, and then kills what is in the cgroup $1. The kernel cannot be asked to:
# it drops such a signal for the first process of a namespace.
read -r _
# Twice, since a container that was starting may only just be joining its cgroup.
for pause in 0.2 0; do
    cat "$1"/cgroup.procs "$1"/*/cgroup.procs 2>/dev/null | while read -r pid; do
        kill -s KILL "$pid" 2>/dev/null
    done
    sleep "$pause"
done
