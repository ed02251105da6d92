# Installs test tools outside the checkout, unless they are there already. Sourced by the CI scripts.
# shellcheck shell=bash

TOOLS=${SKILLPKG_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/skillpkg-tools}
mkdir -p "$TOOLS"

# need_apt COMMAND PACKAGE
need_apt() {
  command -v "$1" >/dev/null && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$2" >/dev/null
}

# once NAME COMMAND...: runs the command unless it has succeeded for NAME with the same arguments.
once() {
  local name=$1
  shift
  [ "$(cat "$TOOLS/$name.done" 2>/dev/null)" = "$*" ] && return
  rm -rf "${TOOLS:?}/$name"
  "$@"
  echo "$*" >"$TOOLS/$name.done"
}

# need_conda NAME PACKAGE...: puts the packages' programs first on PATH.
need_conda() {
  once "$1" micromamba create -q -y -p "$TOOLS/$1" -c conda-forge "${@:2}"
  PATH=$TOOLS/$1/bin:$PATH
}

# need_npm NAME PACKAGE...: installs into $TOOLS/NAME/node_modules, with Node 22 first on PATH.
need_npm() {
  need_conda node nodejs=22
  once "$1" npm install --silent --no-audit --no-fund --prefix "$TOOLS/$1" "${@:2}"
  PATH=$TOOLS/$1/node_modules/.bin:$PATH
}

# need_pip NAME PACKAGE...: installs into the virtual environment $TOOLS/NAME, last on PATH.
need_pip() {
  once "$1" make_venv "$@"
  PATH=$PATH:$TOOLS/$1/bin
}

make_venv() {
  python3 -m venv "$TOOLS/$1"
  "$TOOLS/$1/bin/pip" install -q "${@:2}"
}

# run_ignored FILTER...: runs the tests that need what the caller has provided. Each filter must match one.
run_ignored() {
  local filter listed
  listed=$(cargo test --quiet --workspace --locked --test suite -- --ignored --list)
  for filter; do
    [[ $filter == -* ]] && break
    [[ $listed == *"$filter"* ]] || { echo "no ignored test matches $filter" >&2 && return 1; }
  done
  cargo test --workspace --locked --test suite -- --ignored "$@"
}

# only_loopback COMMAND...: other tools try to call home, so they get a network with nothing else.
only_loopback() {
  export -f run_ignored
  unshare --net --map-root-user bash -c 'ip link set lo up && "$@"' bash "$@"
}

# has_corpus: whether there are real skills to test on. It says so if not.
has_corpus() {
  [ -n "${SKILLPKG_CORPUS:-}" ] || { echo "SKIPPED: the tests on real skills, since SKILLPKG_CORPUS is not set" >&2 && return 1; }
}
