#!/bin/sh
# Unpacks the KV260's device tree from Debian's kernel for ARM into a folder. apt's own lists stay as they are.
set -eu

mkdir -p "$1/lists/partial"
cd "$1"
for_arm="-qq -o Dir::State::lists=$PWD/lists -o Dir::Cache=$PWD -o APT::Architecture=arm64 -o APT::Architectures::=arm64"
apt-get $for_arm update
apt-get $for_arm download "$(apt-cache $for_arm depends linux-image-arm64 | awk '/Depends: linux-image/ { print $2; exit }')"
dpkg-deb --fsys-tarfile ./*.deb | tar -x --wildcards --transform 's|.*|kv260.dtb|' '*/xilinx/smk-k26-*-sck-kv-g-revB.dtb'
rm -rf ./*.deb ./*.bin lists
