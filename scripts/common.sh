# Sourced by the other scripts. Moves to the top of the checkout and cleans up on the way out.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# shellcheck source=scripts/caps.sh
source scripts/caps.sh

caps=()
own_cgroups=()
engine_dir=""
cluster_dir=""
scratch_dir=""

say() {
    echo "==> $*" >&2
}

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

clean_up() {
    # A second Ctrl-C must not leave half an engine behind.
    trap '' INT TERM HUP
    if [[ -n $scratch_dir ]]; then rm -rf "$scratch_dir"; fi
    if [[ -n $engine_dir ]]; then
        say "Stopping the private engine"
        scripts/engine stop "$engine_dir"
    fi
    if [[ -n $cluster_dir ]]; then
        say "Stopping the private cluster"
        scripts/cluster stop "$cluster_dir"
    fi
    if ((${#caps[@]} > 0)); then
        for folder in "${own_cgroups[@]}"; do put $$ "$folder/cgroup.procs" || true; done
        remove_cap "${caps[@]}"
    fi
}
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

can_be_root() {
    ((EUID == 0)) && return 0
    command -v sudo >/dev/null || return 1
    sudo -n true 2>/dev/null || sudo -v
}

# Caps this script and all that it starts. scripts/engine does the same for containers.
cap_this_script() {
    if ! can_be_root; then
        say "Without root or sudo, only the number of processes is capped, and not memory"
        ulimit -u $(($(ps -Lu "$EUID" --no-headers | wc -l) + cap_processes))
        return
    fi
    local folder
    own_cgroups=("$(cgroup_of memory)" "$(cgroup_of pids)")
    for folder in "${own_cgroups[@]%/}"; do
        # Under v2, a cgroup that has processes can have no capped child.
        if has_cgroup_v2 && [[ $folder != /sys/fs/cgroup ]]; then folder=${folder%/*}; fi
        caps+=("$folder/hatchway-tests.$$")
    done
    make_cap "${caps[@]}"
    for folder in "${caps[@]}"; do put $$ "$folder/cgroup.procs"; done
}

# configure DIR [CMAKE_OPTION...]
configure() {
    mkdir -p "$1"
    flock "$1" cmake -S . -B "$@" --log-level=WARNING >/dev/null
}

# build DIR TARGET [CMAKE_OPTION...]; the compiler's complaints still show, on stderr.
build() {
    say "Building in $1"
    configure "$1" "${@:3}"
    flock "$1" cmake --build "$1" --target "$2" --parallel "$(nproc)" >"$1/build.log" || {
        tail -n 40 "$1/build.log" >&2
        die "the build failed"
    }
}

# engine_serves RUNTIME: whether the engine that the Docker CLI finds answers, and has RUNTIME.
engine_serves() {
    local runtimes
    # shellcheck disable=SC2016 # a Go template
    runtimes=$(timeout 20 docker info \
        --format '{{range $name, $_ := .Runtimes}}{{println $name}}{{end}}' 2>/dev/null) &&
        grep -qxF "$1" <<<"$runtimes"
}

start_private_engine() {
    # Not under TMPDIR, which may be too long a path for sockets.
    engine_dir=$(mktemp -d /tmp/hatchway-engine.XXXXXX)
    say "Starting a private engine in $engine_dir"
    DOCKER_HOST=$(scripts/engine start "$engine_dir")
    export DOCKER_HOST
    unset DOCKER_CONTEXT DOCKER_TLS_VERIFY DOCKER_CERT_PATH
}

# on_private_cluster COMMAND...: needs build/bin/hatchway, to export the sandbox image.
on_private_cluster() {
    scripts/setup cluster
    cluster_dir=$(mktemp -d /tmp/hatchway-cluster.XXXXXX)
    chmod 711 "$cluster_dir" # tests that run as another user need the CA's certificate
    say "Starting a private cluster in $cluster_dir"
    scripts/cluster start "$cluster_dir"
    scripts/cluster enter "$cluster_dir" tests/cluster/prepare build/bin/hatchway
    scripts/cluster enter "$cluster_dir" "$@"
}

# use_engine RUNTIME: the machine's engine where it serves, else a private one.
use_engine() {
    engine_serves "$1" && return 0
    say "No engine that this user can reach has the runtime $1"
    can_be_root || die "a private engine needs root or sudo"
    scripts/setup engine
    start_private_engine
}
