#!/usr/bin/env bash
# Prints the folder that holds duckdb.h and libduckdb.so: DUCKDB_ROOT if that is set, nothing if
# the compiler finds a recent DuckDB by itself, else a copy of its makers' npm packages.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

readonly header_version=1.4.4 library_version=1.5.6-r.1
readonly header_sha256=5bb967dcbcd517670ba5f169f238fb9d6787e53752c60ebe24386169d76941ed
readonly x64_sha256=1b9f82478539bb9a1d1df44bd103121a12ae52142c07158dc52b97d2ec1d69ff
readonly arm64_sha256=3a45a6305b3235a781ed9de25aa795a3862acd042782d1f864e1bdb656de212b

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

is_installed() {
    cc -x c - -o "$work/probe" -lduckdb 2>/dev/null <<'C' && "$work/probe" 2>/dev/null
#include <duckdb.h>
#include <stdio.h>
int main(void) {
    int major = 0, minor = 0;
    sscanf(duckdb_library_version(), "v%d.%d", &major, &minor);
    return major * 100 + minor < 105;
}
C
}

# unpack PACKAGE SHA256 MEMBER FOLDER
unpack() {
    local archive
    archive=$work/$(cd "$work" && npm pack --loglevel=error "$1" | tail -n 1)
    sha256sum --check --status <<<"$2  $archive" ||
        fail "the npm package $1 does not have the SHA-256 that it is pinned by" \
            "check npm's registry setting, or install DuckDB yourself and set DUCKDB_ROOT"
    tar -xzOf "$archive" "package/$3" >"$4/$(basename "$3")"
}

# fetch PROCESSOR SHA256 FOLDER
fetch() {
    say "Fetching DuckDB $library_version with npm, into $3"
    "$(dirname "$0")/packages.sh" npm
    mkdir "$3"
    unpack "duckdb@$header_version" "$header_sha256" src/duckdb/src/include/duckdb.h "$3"
    unpack "@duckdb/node-bindings-linux-$1@$library_version" "$2" libduckdb.so "$3"
}

if [[ -n ${DUCKDB_ROOT:-} ]]; then
    realpath "$DUCKDB_ROOT"
elif ! is_installed; then
    case $(uname -m) in
    x86_64) cached "duckdb-$library_version-x64" fetch x64 "$x64_sha256" ;;
    aarch64) cached "duckdb-$library_version-arm64" fetch arm64 "$arm64_sha256" ;;
    *) fail "DuckDB has no ready build for $(uname -m)" \
        "build DuckDB 1.5 or later, and set DUCKDB_ROOT to where it is" ;;
    esac
fi
