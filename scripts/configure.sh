#!/usr/bin/env bash
# Usage: configure.sh FOLDER [CMAKE_OPTION...]
# Sets up what the build needs, and has CMake prepare FOLDER unless it has with the same options.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ $(uname -s) == Linux ]] ||
    fail "Tarn runs only on Linux" "build it in a Linux container or virtual machine"

scripts=$(dirname "$0")
folder=$1
shift
"$scripts/packages.sh" build
"$scripts/console.sh"
duckdb=$("$scripts/duckdb.sh")
options=("-DDUCKDB_ROOT=$duckdb" "$@")

# The unit tests get their targets only once cmocka is there.
settings="${options[*]} cmocka=$(pkg-config --modversion cmocka 2>/dev/null || true)"
if [[ ! -e $folder/build.ninja || $(cat "$folder/settings" 2>/dev/null) != "$settings" ]]; then
    cmake -S "$scripts/.." -B "$folder" -G Ninja --log-level=WARNING \
        -U DUCKDB_INCLUDE_DIR -U DUCKDB_LIBRARY "${options[@]}"
    echo "$settings" >"$folder/settings"
fi
