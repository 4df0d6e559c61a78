#!/bin/sh
# Makes sure that the tests have their toolchains, before anything slow is built. What this machine lacks and
# conda-forge has is installed in FOLDER. If anything else is missing, it lists all of that and fails.
#
#   toolchains.sh FOLDER MICROMAMBA
set -eu
folder=$1 micromamba=$2

has() { command -v "$1" >/dev/null; }

missing=
lacks() { missing="$missing  $1
"; }

has go || lacks "Go, at the version in go.mod: https://go.dev/doc/install"
has git || lacks "git: 'apt install git', or 'xcode-select --install' on macOS"
has "$micromamba" || lacks "micromamba, one file that needs no root: https://mamba.readthedocs.io, or 'brew install micromamba'"
# conda-forge has no Chromium, so only root can be given one.
if ! has "${CHROMIUM:=chromium}" && [ "$CHROMIUM" = chromium ] && has apt-get && [ "$(id -u)" = 0 ]; then
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-inter >/dev/null || true
fi
has "$CHROMIUM" || lacks "Chromium: 'apt install chromium', or set CHROMIUM to the path of Chromium or Chrome"
if [ -n "$missing" ]; then
  printf 'The tests need these, which they cannot fetch. Put them on PATH, and run this again:\n%s' "$missing" >&2
  exit 1
fi

# Some systems have a stub in a tool's place, or split it into packages, so each is tried and not only looked for.
works() { "$@" >/dev/null 2>&1; }

fetch() {
  name=$1
  shift
  echo "Installing $* in $folder/$name"
  rm -rf "${folder:?}/$name"
  "$micromamba" create --yes --quiet --override-channels --channel conda-forge --prefix "$folder/$name" "$@"
}

works node -e 'process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)' && has npm || fetch node nodejs=22
works python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' || fetch python python=3.12
works javac --release 11 -version && has mvn || fetch java openjdk=17 maven=3.9
