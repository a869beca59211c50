#!/bin/sh
# Unpacks Debian's QEMU into a folder. Installing it would remove a newer qemu-utils, which cloud images come with.
set -eu

own="qemu-system-x86 qemu-system-common qemu-system-data"
needs=$(apt-cache depends --important $own | awk '$1 == "Depends:" && $2 !~ /^(qemu-|<)/ { print $2 }' | sort -u)
"$(dirname "$0")/debian_install.sh" $needs
rm -rf "$1"
mkdir -p "$1"
cd "$1"
apt-get download -qq $own
for package in ./*.deb; do dpkg-deb -x "$package" .; done
rm ./*.deb
