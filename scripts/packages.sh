# shellcheck shell=bash
# What each job of ./dev needs, and how to get it.

# group | how to look for it | what to look for | Debian 12's package
requirements() {
  cat <<'TABLE'
build    program  c++                     g++
build    program  meson                   meson
build    program  ninja                   ninja-build
build    program  pkg-config              pkg-config
build    library  gstreamer-1.0           libgstreamer1.0-dev
build    library  gstreamer-pbutils-1.0   libgstreamer-plugins-base1.0-dev
build    library  libnats                 libnats-dev
build    library  openssl                 libssl-dev
build    library  prometheus-cpp-core     prometheus-cpp-dev
build    header   /usr/include/civetweb.h libcivetweb-dev
build    library  tomlplusplus            libtomlplusplus-dev
build    library  nlohmann_json           nlohmann-json3-dev
build    folder   /usr/include/libyuv     libyuv-dev
build    library  libzmq                  libzmq3-dev
build    header   /usr/include/zmq.hpp    cppzmq-dev
build    program  g-ir-scanner            gobject-introspection
build    library  gobject-introspection-1.0 libgirepository1.0-dev
build    program  gst-inspect-1.0         gstreamer1.0-tools
build    element  theoraenc               gstreamer1.0-plugins-base
camera   element  v4l2src                 gstreamer1.0-plugins-good
files    element  qtdemux                 gstreamer1.0-plugins-good
files    element  avdec_h264              gstreamer1.0-libav
display  element  autovideosink           gstreamer1.0-plugins-good
display  element  ximagesink              gstreamer1.0-x
detector element  facedetect              gstreamer1.0-opencv
detector element  jpegenc                 gstreamer1.0-plugins-good
detector folder   /usr/share/opencv4/haarcascades opencv-data
nats     program  /usr/sbin/nats-server   nats-server
links    program  tc                      iproute2
plots    program  gnuplot                 gnuplot-nox
tests    library  gtest_main              libgtest-dev
tests    element  matroskamux             gstreamer1.0-plugins-good
tests    element  x264enc                 gstreamer1.0-plugins-ugly
tests    element  x265enc                 gstreamer1.0-plugins-bad
tests    element  avdec_h264              gstreamer1.0-libav
tests    program  /usr/sbin/nats-server   nats-server
tests    unpacked promtool                prometheus
tests    program  ip                      iproute2
tests    program  openssl                 openssl
tests    python   Gst                     python3-gi
tests    python   Gst                     gir1.2-gstreamer-1.0
tests    python   GstRtspServer           gir1.2-gst-rtsp-server-1.0
tests    folder   /usr/lib/python3/dist-packages/PIL python3-pil
tests    folder   /usr/share/doc/python3-opencv python3-opencv
tests    element  textrender              gstreamer1.0-x
tests    element  glshader                gstreamer1.0-gl
tests    folder   /usr/share/doc/libegl-mesa0 libegl-mesa0
tests    folder   /usr/share/doc/libgl1-mesa-dri libgl1-mesa-dri
tests    program  Xvfb                    xvfb
tests    element  ximagesink              gstreamer1.0-x
clang    program  clang++-19              clang-19
sanitize folder   /usr/lib/llvm-19/lib/clang/19/lib libclang-rt-19-dev
sanitize program  llvm-symbolizer-19      llvm-19
armhf    program  arm-linux-gnueabihf-g++ g++-arm-linux-gnueabihf
armhf    program  qemu-arm                qemu-user
armhf    folder   /usr/src/googletest     googletest
arm64    program  aarch64-linux-gnu-ld    binutils-aarch64-linux-gnu
arm64    program  qemu-aarch64            qemu-user
package  program  dh                      debhelper
full     program  qemu-system-x86_64      qemu-system-x86
full     program  git                     git
lint     program  clang-format-19         clang-format-19
lint     program  clang-tidy-22           clang-tidy-22
lint     program  shellcheck              shellcheck
lint     program  flake8                  flake8
lint     program  mypy                    mypy
TABLE
}

# Installing Prometheus would start it as a service, so its programs are only unpacked, to here.
unpacked=${XDG_CACHE_HOME:-${HOME:-/var/tmp}/.cache}/gst-jit
export PATH=$PATH:$unpacked/usr/bin

unpack() (
  mkdir -p "$unpacked"
  cd "$unpacked" || exit
  apt-get -qq -o APT::Sandbox::User=root download "$1"
  dpkg-deb --extract "$1"_*.deb .
  rm "$1"_*.deb
)

is_present() {
  case $1 in
    program | unpacked) command -v "$2" ;;
    library) pkg-config --exists "$2" ;;
    element) gst-inspect-1.0 --exists "$2" ;;
    folder) [[ -d $2 ]] ;;
    header) [[ -f $2 ]] ;;
    python) /usr/bin/python3 -c "from gi.repository import $2" ;;
  esac >/dev/null 2>&1 </dev/null
}

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

# need GROUP...: installs what those groups lack, or lists it and exits where it cannot.
need() {
  local group kind name package packages=() to_unpack=() lacking=() as_root=()
  while read -r group kind name package; do
    if [[ " $* " == *" $group "* ]] && ! is_present "$kind" "$name"; then
      if [[ $kind == unpacked ]]; then
        to_unpack+=("$package")
      elif [[ " ${packages[*]} " != *" $package "* ]]; then
        packages+=("$package")
      fi
      lacking+=("the ${kind/unpacked/program} $name (in Debian: $package)")
    fi
  done < <(requirements)
  ((${#lacking[@]})) || return 0

  ((EUID == 0)) || as_root=(sudo)
  if ! is_debian_12 || { ((EUID != 0)) && ! is_present program sudo; }; then
    echo "Install these with your package manager, then run this again:" >&2
    printf '  %s\n' "${lacking[@]}" >&2
    exit 1
  fi
  "${as_root[@]}" apt-get -qq update
  for package in "${to_unpack[@]}"; do
    echo "Unpacking $package into $unpacked"
    unpack "$package"
  done
  ((${#packages[@]})) || return 0
  echo "Installing: ${packages[*]}"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends "${packages[@]}" >/dev/null
}
