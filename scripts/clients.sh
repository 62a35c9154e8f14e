#!/usr/bin/env bash
# Prints the folder of the npm packages that tests/clients/ needs, and installs them on first use.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

clients=$(dirname "$0")/../tests/clients

install_into() {
    say "Installing from npm, into $1: the clients in tests/clients/package.json"
    mkdir "$1"
    cp "$clients"/package{,-lock}.json "$1"
    npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error
}

cached "clients-$(sha256sum <"$clients/package-lock.json" | cut -c 1-12)" install_into
