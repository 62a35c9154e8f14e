#!/usr/bin/env bash
# Usage: lint.sh BUILD_FOLDER
# Runs every static check, the quick ones first, and fails if any did.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

build=$(realpath "$1")
cd "$(dirname "$0")/.."
ruff=$(scripts/conda.sh lint)/bin/ruff
shopt -s globstar nullglob
failed=()

check() {
    say "lint: $1"
    "${@:2}" || failed+=("$1")
}

tidy() {
    # Largest first, so that no core idles at the end.
    stat --format='%s %n' "$@" | sort -rn | cut -d ' ' -f 2- |
        xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy --quiet -p "$build" \
            --extra-arg=-fno-caret-diagnostics
}

check clang-format clang-format --dry-run --Werror {src,include,tests,examples}/**/*.[ch]
check "ruff format" "$ruff" format --quiet --diff
check "ruff check" "$ruff" check --quiet
check shellcheck shellcheck --external-sources .ci/run {scripts,tests,examples}/**/*.sh
check prettier env -C console node_modules/.bin/prettier --log-level=warn --check .
check tsc env -C console node_modules/.bin/tsc --noEmit
check eslint env -C console node_modules/.bin/eslint --max-warnings=0
check mypy "${PYTHON:-/usr/bin/python3}" -m mypy --no-error-summary {bench,scripts,examples}/**/*.py
check clang-tidy tidy {src,tests}/**/*.c

((${#failed[@]} == 0)) ||
    fail "these checks failed: ${failed[*]}" "\`make format\` mends the layout"
