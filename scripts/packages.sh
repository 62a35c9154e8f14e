#!/usr/bin/env bash
# Usage: packages.sh GROUP...
# Installs the Debian packages of these groups that are missing. Elsewhere, says what to install.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# Group, Debian package, and how to tell that it is there, however it was installed.
readonly needs='
build gcc                  program cc
build libc6-dev            header  stdio.h
build cmake                program cmake
build ninja-build          program ninja
build pkg-config           program pkg-config
build libglib2.0-dev       library glib-2.0
build libyaml-dev          library yaml-0.1
build libsqlite3-dev       library sqlite3
build libpq-dev            library libpq
build libmariadb-dev       library libmariadb
build libxxhash-dev        library libxxhash
build libzstd-dev          library libzstd
build libzip-dev           library libzip
build zlib1g-dev           library zlib
build libssl-dev           library libcrypto
build libcurl4-openssl-dev library libcurl
build libmicrohttpd-dev    library libmicrohttpd
build tzdata               file    /usr/share/zoneinfo/Europe/Paris
npm   npm                  program npm
test  libcmocka-dev        library cmocka
test  time                 file    /usr/bin/time
test  python3-pytest       module  pytest
test  python3-pytest-xdist module  xdist
test  python3-openpyxl     module  openpyxl
test  python3-yaml         module  yaml
test  python3-psycopg2     module  psycopg2
test  python3-psycopg      module  psycopg
test  python3-asyncpg      module  asyncpg
test  python3-sqlalchemy   module  sqlalchemy
test  python3-pyodbc       module  pyodbc
test  odbc-postgresql      file    /usr/lib/*/odbc/psqlodbcw.so
test  default-jdk-headless program javac
test  libpostgresql-jdbc-java file /usr/share/java/postgresql.jar
test  postgresql           file    /usr/lib/postgresql/*/bin/initdb
test  python3-jsonschema   module  jsonschema
test  python3-pymysql      module  pymysql
test  mariadb-server       program mariadb-install-db
test  sysbench             program sysbench
test  openssl              program openssl
test  chromium             program chromium
test  jq                   program jq
test  curl                 program curl
test  zstd                 program zstd
test  g++                  program c++
test  zsh                  program zsh
test  fish                 program fish
test  git                  program git
test  valgrind             program valgrind
interop openssh-server     file    /usr/sbin/sshd
interop python3-asyncssh   module  asyncssh
package dpkg-dev           program dpkg-shlibdeps
lint  clang-format         program clang-format
lint  clang-tidy           program clang-tidy
lint  mypy                 module  mypy
lint  shellcheck           program shellcheck
fuzz  clang                program clang
fuzz  libclang-rt-dev      runtime fuzzer
bench wrk                  program wrk
bench openssh-server       file    /usr/sbin/sshd
bench time                 file    /usr/bin/time
bench mariadb-server       program mariadb-install-db
bench python3-pymysql      module  pymysql
bench openssl              program openssl
bench postgresql           file    /usr/lib/postgresql/*/bin/initdb
'

is_there() {
    case $1 in
    program) command -v "$2" ;;
    header) cc -E -include "$2" - </dev/null ;;
    library) pkg-config --exists "$2" ;;
    runtime) compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.$2*" ;;
    file) compgen -G "$2" ;;
    module) "${PYTHON:-/usr/bin/python3}" -c \
        "import importlib.util as u; raise SystemExit(not u.find_spec('$2'))" ;;
    esac >/dev/null 2>&1
}

missing=()
while read -r group package kind name; do
    if [[ -n $group && " $* " == *" $group "* ]] && ! is_there "$kind" "$name"; then
        missing+=("$package")
    fi
done <<<"$needs"
((${#missing[@]} > 0)) || exit 0

command -v apt-get >/dev/null ||
    fail "these are missing, by their Debian names: ${missing[*]}" \
        "install their equivalents with your system's package manager"

as_root=()
if ((EUID != 0)); then
    command -v sudo >/dev/null ||
        fail "packages are missing, and there is no sudo" "as root: apt-get install ${missing[*]}"
    as_root=(sudo)
fi
say "Installing with apt-get${as_root[*]:+, through sudo}: ${missing[*]}"
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
# One unreachable source fails the update, though the others may have all that is needed.
"${apt[@]}" update >&2 || say "Going on with the package lists that are there."
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
