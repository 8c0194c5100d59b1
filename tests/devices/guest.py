# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs a test program in an emulated Linux guest that has two cameras of the vivid driver.

usage: guest.py CACHE PROGRAM FILE...

The guest has no network and no disk. Its memory holds the program, the files, a few stock plugins
and their libraries, each at its usual path. Its clock counts instructions and leaps over idle time,
so nothing in it depends on the host's speed or load. Debian's kernel is fetched once into CACHE.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Those of sound are for the shipped type maps, which name their elements.
PLUGINS = ["alaw", "audioconvert", "audioresample", "coreelements", "isomp4", "jpeg", "mulaw",
           "video4linux2", "videoconvertscale"]
PASSED_ON = ("CK_", "G_DEBUG", "GST_CHECKS", "GST_DEBUG")
QEMU = "qemu-system-x86_64"
END = "guest: exit code "


def output_of(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, **options)
    if done.returncode != 0:
        sys.exit(f"guest: {shlex.join(map(str, command))} has failed:\n{done.stderr}")
    return done.stdout


def load_order(name, modules, order):
    """Adds a module to `order`, after those that it needs."""
    needs = re.search(rb"\0depends=([^\0]*)", modules[name].read_bytes())[1].decode()
    for each in filter(None, needs.split(",")):
        load_order(each, modules, order)
    if modules[name] not in order:
        order.append(modules[name])
    return order


def fetch_system(cache):
    """Leaves a kernel, a shell, and modules whose names sort in the order of loading."""
    kernel = re.search(r"Depends: (linux-image-\S+)", output_of(
        "apt-cache", "depends", "linux-image-amd64", env={**os.environ, "LC_ALL": "C"}))
    if not kernel:
        sys.exit("guest: apt knows of no kernel. Run apt-get update.")
    with tempfile.TemporaryDirectory(dir=cache.parent) as name:
        work = Path(name)
        output_of("apt-get", "download", kernel[1], "busybox-static", cwd=work)
        for package in work.glob("*.deb"):
            output_of("dpkg-deb", "--extract", package, work / "files")
        kept = work / "kept"
        kept.mkdir()
        shutil.copy(next(work.glob("files/boot/vmlinuz-*")), kept / "kernel")
        shutil.copy(next(work.glob("files/**/bin/busybox")), kept)
        modules = {path.stem: path for path in work.glob("files/**/*.ko")}
        for place, module in enumerate(load_order("vivid", modules, [])):
            shutil.copy(module, kept / f"{place:02}-{module.name}")
        kept.rename(cache)


def init_script(program, plugins):
    variables = {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
    variables.update(GST_PLUGIN_SYSTEM_PATH=":".join(sorted({str(p.parent) for p in plugins})),
                     GST_REGISTRY="/tmp/registry.bin", GST_REGISTRY_FORK="no")
    command = shlex.join(["env", *map("=".join, variables.items()), str(program)])
    return f"""#!/guest/busybox sh
export PATH=/guest
/guest/busybox --install -s /guest
mkdir -p /dev /proc /sys /tmp
mount -t devtmpfs dev /dev && mount -t proc proc /proc && mount -t sysfs sys /sys &&
  for module in /guest/*.ko; do
    case $module in
      *vivid.ko) insmod $module n_devs=2 node_types=1,1 num_inputs=1,1 input_types=0,0 ;;
      *) insmod $module ;;
    esac
  done && {command} >/dev/ttyS1 2>&1
echo "{END}$?" >/dev/ttyS1
reboot -f
"""


def fill_root(root, cache, program, files):
    stock = Path(output_of("pkg-config", "--variable=pluginsdir", "gstreamer-1.0").strip())
    plugins = [stock / f"libgst{name}.so" for name in PLUGINS]
    plugins += [path for path in files if path.suffix == ".so"]
    libraries = re.findall(r"(/.*) \(0x", output_of("ldd", program, *plugins))
    for path in {program, *plugins, *files, *map(Path, libraries)}:
        # A library's path may go up through a folder that holds nothing else.
        copy = root / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    shutil.copytree(cache, root / "guest", ignore=shutil.ignore_patterns("kernel"))
    (root / "init").write_text(init_script(program, plugins))
    (root / "init").chmod(0o755)


def boot(cache, work):
    """Prints what the program does, and returns its exit code."""
    code = None
    with subprocess.Popen(
            [QEMU, "-accel", "tcg", "-icount", "shift=0,sleep=off", "-m", "1024", "-nodefaults",
             "-display", "none", "-nic", "none", "-no-reboot", "-serial", "file:console",
             "-serial", "stdio", "-kernel", cache / "kernel", "-initrd", "initrd",
             "-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"],
            cwd=work, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
            errors="replace") as qemu:
        for line in qemu.stdout:
            if line.startswith(END):
                code = int(line.removeprefix(END))
            else:
                print(line, end="", flush=True)
    if code != 0 and (work / "console").exists():
        print((work / "console").read_text(errors="replace")[-4000:], file=sys.stderr)
    return "guest: it has stopped before the program's end." if code is None else code


def main(cache, program, *files):
    if platform.machine() != "x86_64" or not shutil.which("apt-get"):
        print("1..0 # SKIP the guest needs Debian on amd64")
        return 0
    if not shutil.which(QEMU):
        return f"guest: {QEMU} is missing. Debian has it in qemu-system-x86."
    if not cache.exists():
        fetch_system(cache)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        fill_root(work / "root", cache, program, files)
        names = "\n".join(str(p.relative_to(work / "root")) for p in sorted(work.glob("root/**/*")))
        output_of(cache / "busybox", "cpio", "-o", "-H", "newc", "-F", work / "initrd",
                  cwd=work / "root", input=names)
        return boot(cache, work)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(main(*(Path(word).absolute() for word in sys.argv[1:])))
