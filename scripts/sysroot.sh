#!/usr/bin/env bash
# sysroot.sh ARCHITECTURE FOLDER: unpacks there what the conversion tests need of Debian's packages
# for that architecture. apt gets lists of its own, so the system's packages are not touched.
set -euo pipefail

folder=$(realpath -m "$2")
with_dependencies=(libstdc++-12-dev libgstreamer1.0-dev libgstreamer-plugins-base1.0-0 liborc-0.4-dev
  libgtest-dev libjpeg62-turbo libtomlplusplus-dev libyuv-dev nlohmann-json3-dev)
# Their dependencies would bring Mesa, LLVM and every codec.
alone=(libgstreamer-plugins-base1.0-dev libgstreamer-plugins-bad1.0-0
  gstreamer1.0-plugins-{base,good,bad})
plugins=(alaw app audioconvert audioresample bayer compositor coreelements jpeg mulaw
  videoconvertscale videoparsersbad videotestsrc)

! cmp -s "${BASH_SOURCE[0]}" "$folder/made-by.sh" || exit 0
echo "Unpacking Debian's $1 packages into $folder"
work=$folder/apt
rm -rf "$work" "$folder/root" "$folder/plugins"
mkdir -p "$work"/{lists,archives}/partial "$folder/plugins"
touch "$work/status"
apt=(apt-get -qq -o APT::Architecture="$1" -o APT::Architectures="$1" -o APT::Sandbox::User=root
  -o Dir::State="$work" -o Dir::State::status="$work/status" -o Dir::Cache="$work")
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends "${with_dependencies[@]}"
(cd "$work/archives" && "${apt[@]}" download "${alone[@]}")
for package in "$work"/archives/*.deb; do
  dpkg-deb --extract "$package" "$folder/root"
done
rm -r "$work"

# An absolute link would lead out of the folder.
while IFS= read -rd '' link; do
  ln -sfnr "$folder/root$(readlink "$link")" "$link"
done < <(find "$folder/root" -lname '/*' -print0)
for plugin in "${plugins[@]}"; do
  cp "$folder"/root/usr/lib/*/gstreamer-1.0/"libgst$plugin.so" "$folder/plugins"
done
cp "${BASH_SOURCE[0]}" "$folder/made-by.sh"
