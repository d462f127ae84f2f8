# Sourced. Cgroups that cap memory and processes, so that a broken guard fails a test and spares
# the machine.
# shellcheck shell=bash

cap_processes=8192

# Two of these, one for the tests and one for their containers, still leave some memory free.
cap_bytes() {
    awk '/^MemTotal:/ { printf "%.0f\n", ($2 * 0.4 > 4194304 ? $2 * 0.4 : 4194304) * 1024 }' \
        /proc/meminfo
}

has_cgroup_v2() {
    [[ -e /sys/fs/cgroup/cgroup.controllers ]]
}

# put TEXT FILE
put() {
    if ((EUID == 0)); then echo "$1" >"$2"; else echo "$1" | sudo tee "$2" >/dev/null; fi
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# make_cap MEMORY_FOLDER PIDS_FOLDER; under cgroup v2 the two are the same.
make_cap() {
    as_root mkdir -p "$1" "$2"
    if has_cgroup_v2; then
        put "+memory +pids" "${1%/*}/cgroup.subtree_control"
        put "$(cap_bytes)" "$1/memory.max"
    else
        put "$(cap_bytes)" "$1/memory.limit_in_bytes"
    fi
    put "$cap_processes" "$2/pids.max"
}

# remove_cap FOLDER...: with the empty cgroups within.
remove_cap() {
    as_root find "$@" -depth -type d -exec rmdir {} + 2>/dev/null || true
}

# cgroup_of CONTROLLER: this shell's folder.
cgroup_of() {
    if has_cgroup_v2; then
        echo "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/$$/cgroup)"
    else
        echo "/sys/fs/cgroup/$1$(sed -n "s/^[0-9]*:$1://p" /proc/$$/cgroup)"
    fi
}
