#!/usr/bin/env bash
# fuzz.sh BUILD_DIR [SECONDS [READER...]]: runs libFuzzer on each reader in tests/fuzz for that long,
# in a build of its own with AddressSanitizer and UBSan. Inputs that fail are kept there.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/configure.sh
source "$root/scripts/configure.sh"
out=$(realpath -m "$1")/fuzz
seconds=${2:-60}
readers=("${@:3}")
if [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: ./dev fuzz [SECONDS [READER...]]" >&2
  exit 2
fi

if [[ ! -f $out/build.ninja ]]; then
  cache=$(command -v ccache || true)
  flags="-O1 -gline-tables-only -fsanitize=fuzzer-no-link -fno-sanitize-recover=all"
  CC="$cache clang-19" CXX="$cache clang++-19" configure "$out" -Dtests=enabled \
    -Dintrospection=disabled -Dnats=disabled -Dbuildtype=plain -Db_lundef=false -Db_asneeded=false \
    -Db_sanitize=address,undefined -Dcpp_args="$flags -D_GLIBCXX_ASSERTIONS"
fi
echo "Building..."
ninja --quiet -C "$out" fuzzers

if ((${#readers[@]} == 0)); then
  for program in "$out"/tests/fuzz/fuzz_*; do
    [[ ! -f $program ]] || readers+=("${program##*/fuzz_}")
  done
fi

# GStreamer's own scanner cannot load a plugin that needs the sanitizers' runtime.
export GST_PLUGIN_PATH=$out/plugins GST_REGISTRY=$out/registry.bin GST_REGISTRY_FORK=no
export G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1
status=0
for reader in "${readers[@]}"; do
  mkdir -p "$out/corpus/$reader"
  log=$out/$reader.log
  if "$out/tests/fuzz/fuzz_$reader" "$out/corpus/$reader" -max_total_time="$seconds" -timeout=30 \
    -artifact_prefix="$out/$reader-" >"$log" 2>&1; then
    echo "$reader: $(grep '^Done' "$log")"
  else
    grep -Ev '^(#[0-9]|"|INFO|[[:space:]]+NEW_FUNC)' "$log" | tail -n 60
    echo "$reader: FAILED. See $log"
    status=1
  fi
done
exit "$status"
