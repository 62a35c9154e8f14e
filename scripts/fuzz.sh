#!/usr/bin/env bash
# Usage: fuzz.sh BUILD_FOLDER SECONDS [TARGET...]
# Runs each fuzzer for that long. An input that breaks one is saved in tests/fuzz/findings/, where
# `make test` replays it from then on.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

fuzzers=$(realpath "$1")/tests/fuzz
seconds=$2
shift 2
cd "$(dirname "$0")/../tests/fuzz"
targets=("$@")
((${#targets[@]} > 0)) || mapfile -t targets < <(basename -s .c fuzz_*.c)

for target in "${targets[@]}"; do
    say "fuzzing: $target, for $seconds s"
    mkdir -p "findings/$target"
    G_SLICE=always-malloc G_DEBUG=fatal-warnings "$fuzzers/$target" -max_total_time="$seconds" \
        -max_len=4096 -timeout=20 -verbosity=0 -print_final_stats=1 \
        -artifact_prefix="findings/$target/" "$fuzzers/$target.corpus" "findings/$target"
done
