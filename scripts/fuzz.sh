#!/usr/bin/env bash
# fuzz.sh BUILD_DIR [SECONDS]: fuzzes the wire's decoder, under AddressSanitizer and UBSan.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
out=$1/fuzz
mkdir -p "$out/corpus"
read -ra gstreamer < <(pkg-config --cflags --libs gstreamer-audio-1.0)
clang++-19 -std=c++20 -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  -I"$root" "$root"/tests/fuzz/wire_fuzzer.cpp "$root"/plugins/jitnet/{address.cpp,wire/*.cpp} \
  -L"$1/gst" -lgstjit-1.0 -Wl,-rpath,"$1/gst" "${gstreamer[@]}" -o "$out/wire_fuzzer"
exec "$out/wire_fuzzer" "$out/corpus" -max_total_time="${2:-60}" -artifact_prefix="$out/"
