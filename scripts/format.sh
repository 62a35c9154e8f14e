#!/usr/bin/env bash
# Lays out the C, Python and TypeScript files as lint.sh wants them.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

cd "$(dirname "$0")/.."
ruff=$(scripts/conda.sh lint)/bin/ruff
shopt -s globstar nullglob
clang-format -i {src,include,tests,examples}/**/*.[ch]
"$ruff" check --quiet --select I --fix
"$ruff" format --quiet
scripts/console.sh
env -C console node_modules/.bin/prettier --log-level=warn --write .
