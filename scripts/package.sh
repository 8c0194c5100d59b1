#!/usr/bin/env bash
# package.sh FOLDER: builds the Debian package there, from a copy of the sources, and prints its path.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
mkdir -p "$1"
output=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/gst-jit"
cd "$root"
cp -r CHANGELOG.md LICENSE README.md meson.build meson_options.txt debian deploy docs examples gst \
  plugins typemaps "$work/gst-jit"
cd "$work/gst-jit"

# The version stands in meson.build alone.
version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" meson.build)
cat >debian/changelog <<TEXT
gst-jit ($version) unstable; urgency=medium

  * Version $version.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -R)
TEXT

if ! dpkg-buildpackage --build=binary --no-sign >"$work/log" 2>&1; then
  cat "$work/log" >&2
  exit 1
fi
cp "$work"/*.deb "$output"
echo "$output/$(basename "$work"/gstreamer1.0-jit_*.deb)"
