# shellcheck shell=bash

# configure FOLDER [MESON_OPTION...]: sets up a build there, or changes it. Silent unless it fails.
configure() {
  local log word changes=()
  # A cross file can only be given at first.
  for word in "${@:2}"; do
    [[ $word == --cross-file=* ]] || changes+=("$word")
  done
  if [[ ! -f $1/build.ninja ]]; then
    log=$(meson setup -Ddebug=false "${@:2}" "$1" "$(dirname "${BASH_SOURCE[0]}")/.." 2>&1)
  elif (($# > 1)); then
    log=$(meson configure "${changes[@]}" "$1" 2>&1)
  fi || {
    echo "$log" >&2
    exit 1
  }
}
