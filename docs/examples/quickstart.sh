#!/bin/sh
# Builds skillpkg, publishes an example and installs it, all in a scratch folder.
# SKILLPKG may name a binary to use in place of a new build.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
if [ -z "${SKILLPKG:-}" ]; then
  cd "$examples/../.."
  cargo build --workspace --locked
  SKILLPKG=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)/debug/skillpkg
fi
skillpkg() {
  printf '\n$ skillpkg %s\n' "$*"
  "$SKILLPKG" "$@"
}

scratch=$(mktemp -d)
export SKILLPKG_HOME="$scratch/home" SKILLPKG_CACHE="$scratch/cache"
unset SKILLPKG_REGISTRY SKILLPKG_SIGNING_KEY
mkdir "$scratch/project"
cd "$scratch/project"

skillpkg publish "$examples/release-notes"
skillpkg install 'release-notes@^1'
skillpkg verify
skillpkg list
printf '\nThe project is in %s\n' "$PWD"
