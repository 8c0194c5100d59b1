# shellcheck shell=bash

# configure FOLDER [MESON_OPTION...]: sets up a build there, or changes it. Silent unless it fails.
configure() {
  local log
  if [[ ! -f $1/build.ninja ]]; then
    log=$(meson setup "${@:2}" "$1" "$(dirname "${BASH_SOURCE[0]}")/.." 2>&1)
  elif (($# > 1)); then
    log=$(meson configure "${@:2}" "$1" 2>&1)
  fi || {
    echo "$log" >&2
    exit 1
  }
}
