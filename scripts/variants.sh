#!/usr/bin/env bash
# variants.sh BUILD_DIR [--full | --variant=NAME] [SUITE...]: runs the tests, and counts them.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "$1")
support=$root/tests/variants
shift
# shellcheck source=scripts/configure.sh
source "$root/scripts/configure.sh"
# shellcheck source=scripts/packages.sh
source "$root/scripts/packages.sh"

# name | is part of --full | groups of packages that it needs
variants() {
  cat <<'TABLE'
plain  yes  build tests
asan   yes  build tests clang sanitize
tsan   yes  build tests clang sanitize
leaks  yes  build tests
bare   yes  build tests clang
armhf  yes  build armhf
arm64  yes  build clang arm64
conda  no   build tests clang
TABLE
}

# Each prepare_NAME configures $folder. It may add to $environment, which each test gets, and have
# the tests' processes leave files named $findings.*, each of which fails the run. It may name the
# $suites to run if none is asked for.

prepare_plain() {
  folder=$build
  configure "$folder" -Dtests=enabled
}

prepare_asan() {
  configure_with_clang "$full" address,undefined -Dauto_features=enabled
  preload asan known_leaks.c
  # A file named after a program gives it options of its own.
  local program
  while read -r program _; do
    echo detect_leaks=0 >"$folder/$program.options"
  done < <(grep '^[a-z]' "$support/foreign_programs.txt")
  local options="log_path='$findings':include_if_exists='$folder/%b.options'"
  environment+=(
    "ASAN_OPTIONS=$options:detect_stack_use_after_return=1:${ASAN_OPTIONS:-}"
    "LSAN_OPTIONS=suppressions='$support/asan.supp':print_suppressions=0"
    "UBSAN_OPTIONS=log_path='$findings':print_stacktrace=1"
  )
  # The introspection scanner runs a program that it builds without the sanitizer.
  export ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0
}

prepare_tsan() {
  configure_with_clang 0 thread -Dauto_features=enabled
  preload tsan hidden_locks.c
  local options="log_path='$findings':suppressions='$support/tsan.supp'"
  environment+=("TSAN_OPTIONS=$options:ignore_noninstrumented_modules=1:${TSAN_OPTIONS:-}")
  export TSAN_OPTIONS=report_bugs=0
}

prepare_leaks() {
  prepare_plain
  environment+=(GST_TRACERS=leaks GST_DEBUG=GST_TRACER:7 GST_DEBUG_NO_COLOR=1
    "GST_DEBUG_FILE=$results/log.%p")
}

# The tracer logs what is left when a process calls gst_deinit().
conclude_leaks() {
  grep -q 'object-alive.class' "$results"/log.* || echo "The tracer has not run." >"$findings.0"
  grep -H ':0:: object-alive,' "$results"/log.* >"$findings.1" || true
}

prepare_bare() {
  configure_with_clang 0 "" -Dauto_features=disabled -Dtests=enabled -Dunity=off
  ninja --quiet -C "$folder" all tests/bench
}

prepare_armhf() {
  configure "$folder" --cross-file="$support/armhf.ini" -Dcore_tests=only -Dtests=enabled \
    -Doptimization=1 -Ddebug=false
}

# libyuv has other code and other constants for ARM.
prepare_arm64() {
  local debian=$build/arm64-packages
  local sysroot=$debian/root
  "$root/scripts/sysroot.sh" arm64 "$debian"
  printf "[constants]\nsysroot = '%s'\n" "$sysroot" >"$debian/paths.ini"
  export PKG_CONFIG_SYSROOT_DIR=$sysroot PKG_CONFIG_PATH=
  export PKG_CONFIG_SYSTEM_INCLUDE_PATH=/usr/include:$sysroot/usr/include
  export PKG_CONFIG_LIBDIR=$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$sysroot/usr/share/pkgconfig
  local target=(--target=aarch64-linux-gnu "--sysroot=$sysroot")
  configure_with_clang 0 "" --cross-file={"$debian/paths.ini","$support/arm64.ini"} \
    -Dauto_features=disabled -Dlibyuv=enabled -Dtests=enabled
  # An emulated program cannot start the emulated plugin scanner.
  environment+=("GST_PLUGIN_SYSTEM_PATH=$debian/plugins" GST_REGISTRY_FORK=no)
  suites=(check/conversion check/layout check/levels)
}

prepare_conda() {
  local prefix=$build/conda-packages
  if ! is_present program micromamba; then
    echo "This variant gets GStreamer 1.28 from conda-forge, with micromamba." >&2
    echo "Install micromamba, put it on your PATH, then run this again." >&2
    exit 1
  fi
  if ! cmp -s "$support/conda.txt" "$prefix/conda.txt"; then
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
      --file "$support/conda.txt"
    cp "$support/conda.txt" "$prefix"
  fi
  # The system's pkg-config also finds the libraries that do not come from there.
  PKG_CONFIG=$(command -v pkg-config)
  export PKG_CONFIG PATH=$prefix/bin:$PATH
  export PKG_CONFIG_PATH=$prefix/lib/pkgconfig:$prefix/share/pkgconfig
  LDFLAGS="-Wl,-rpath,$prefix/lib" configure_with_clang 0 "" -Dauto_features=enabled \
    -Dtest_python="$prefix/bin/python3"
  environment+=(JIT_SKIP_MISSING=1)
}

# configure_with_clang OPTIMISATION SANITIZERS [MESON_OPTION...]: with a precompiled header, and at
# level 0, this takes a quarter of the ordinary build's time. The core's simulations would then take
# minutes, so they are left out. They have no threads, GStreamer or optional features. A cross build
# gives its compiler's options in $target.
configure_with_clang() {
  local flags=("-O$1" -g1 -fno-omit-frame-pointer -fPIC -pthread -D_FILE_OFFSET_BITS=64)
  local core_tests=without link=${LDFLAGS:-} includes
  (($1 == 0)) || core_tests=with
  if [[ $2 ]]; then
    flags+=("-fsanitize=$2" -fno-sanitize-recover=all)
    link+=" -fsanitize=$2 -shared-libsan -Wl,-rpath,$(dirname "$(runtime asan)")"
  fi
  read -ra includes < <(pkg-config --cflags-only-I gstreamer-1.0)
  flags+=("${includes[@]/#-I/-isystem}")
  mkdir -p "$folder"
  clang++-19 "${target[@]}" -std=c++20 "${flags[@]}" -fpch-instantiate-templates \
    "$support/common.hpp" -o "$folder/common.pch"
  # Meson's own probes use another level, for which the header would be refused.
  local header=(-include-pch "$folder/common.pch" -Xclang -fno-validate-pch)
  CC=clang-19 CXX=clang++-19 configure "$folder" --buildtype=plain -Dcore_tests=$core_tests "${@:3}" \
    -Dc_args="${flags[*]}" -Dc_link_args="$link" -Dcpp_link_args="$link" \
    -Dcpp_args="-std=c++20 ${flags[*]} -w ${header[*]@Q}"
}

runtime() { clang++-19 -print-file-name="libclang_rt.$1-$(uname -m).so"; }

# preload SANITIZER SOURCE: into every process, since gst-launch-1.0 and Python load our code too.
preload() {
  clang-19 -O1 -g -shared -fPIC -Wall -Wextra -Werror -Wl,-z,initfirst "$support/$2" \
    -o "$folder/preload.so"
  environment+=("LD_PRELOAD=$(runtime "$1"):$folder/preload.so" G_SLICE=always-malloc
    "${1^^}_SYMBOLIZER_PATH=$(command -v llvm-symbolizer-19)")
}

# run NAME SETUP [SUITE...]: leaves the report and the findings in $build/results/NAME.
run() {
  local folder=$build/$1 results=$build/results/$1 environment=() wrapper=()
  local findings=$results/finding suites=()
  "prepare_$1"
  (($# == 2)) || suites=("${@:3}")
  [[ $1 == plain ]] || wrapper=(--timeout-multiplier 3)
  ((${#environment[@]} == 0)) || wrapper+=(--wrapper "env ${environment[*]@Q}")
  rm -f "$folder"/meson-logs/*.junit.xml
  local status=0
  meson test -C "$folder" --setup="$2" --print-errorlogs "${wrapper[@]}" "${suites[@]}" || status=$?
  cp "$folder"/meson-logs/*.junit.xml "$results/report.xml"
  ! declare -F "conclude_$1" >/dev/null || "conclude_$1"
  return "$status"
}

names=(plain) setup=quick full=0
case ${1:-} in
  --full)
    shift
    need package full
    setup=full full=1
    (($#)) || mapfile -t names < <(variants | awk '$2 == "yes" { print $1 }')
    ;;
  --variant=*)
    names=("${1#*=}")
    shift
    ;;
esac

status=0
for name in "${names[@]}"; do
  if ! read -ra row < <(variants | awk -v name="$name" '$1 == name'); then
    echo "There is no variant \"$name\". There are: $(variants | cut -d' ' -f1 | xargs)" >&2
    exit 2
  fi
  need "${row[@]:2}"
  rm -rf "$build/results/$name"
  mkdir -p "$build/results/$name"
  # In a condition, a failing command would not end the subshell.
  set +e
  (
    set -e
    run "$name" "$setup" "$@"
  )
  status=$((status | $?))
  set -e
  setup=quick
done
python3 "$root/scripts/count_tests.py" "${names[@]/#/$build/results/}"
((status == 0))
