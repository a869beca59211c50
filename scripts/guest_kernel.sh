#!/bin/sh
# Unpacks Debian's kernel, with the modules for VFIO and UIO, into a folder. It is not installed.
set -eu

mkdir -p "$1"
cd "$1"
apt-get download -qq "$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2; exit }')"
rm -rf boot lib
dpkg-deb --fsys-tarfile ./*.deb | tar -x --wildcards './boot/vmlinuz*' '*/drivers/vfio' '*/drivers/uio' '*/irqbypass.ko'
rm ./*.deb
