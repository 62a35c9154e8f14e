# shellcheck shell=bash
# What the build's scripts share. They print results on standard output, and talk on standard error.

set -euo pipefail
shopt -s inherit_errexit

say() {
    printf '%s\n' "$@" >&2
}

fail() {
    say "error: $1" "hint: $2"
    exit 1
}

# cached NAME COMMAND...: prints the folder NAME of the user's cache, which `COMMAND... FOLDER`
# fills on first use. A conda environment cannot be moved, so the folder is made in place, under a
# lock, and counts only once its marker is there.
cached() {
    local cache=${XDG_CACHE_HOME:-$HOME/.cache}/tarn
    local folder=$cache/$1
    shift
    if [[ ! -e $folder/.complete ]]; then
        mkdir -p "$cache"
        (
            flock 9
            [[ ! -e $folder/.complete ]] || exit 0
            rm -rf "$folder"
            "$@" "$folder" >&2
            sync --file-system "$folder"
            touch "$folder/.complete"
        ) 9>"$folder.lock"
    fi
    echo "$folder"
}
