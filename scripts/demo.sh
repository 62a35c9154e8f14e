#!/bin/sh
# Runs a fresh copy of examples/shop, in the folder `demo` beside the command, and shows the result.
# Usage: demo.sh PATH-OF-TARN
set -eu

tarn=${1:?usage: demo.sh PATH-OF-TARN}
demo=$(dirname "$tarn")/demo

show() {
    printf '\n$ tarn %s\n' "$1${2:+ \"$2\"}"
    "$tarn" -C "$demo" "$@"
}

rm -rf "$demo"
cp -R "$(dirname "$0")/../examples/shop" "$demo"
rm -rf "$demo/.tarn"

echo "Files of products and sales go through two syncs and a pipeline of two SQL steps."
show run
show query 'from report.shelves'
printf '\nNothing has changed, so a second run makes no new version.\n'
show run
printf '\nThe project is %s/tarn.yaml. Its datasets are Delta tables in %s/.tarn/lake.\n' "$demo" "$demo"
printf 'Look around:     %s -C %s datasets\n' "$tarn" "$demo"
printf 'Start your own:  %s init my-project\n' "$tarn"
