#!/bin/sh
# install.sh FOLDER: unpacks the OpenCL tests of Debian's piglit. The whole package takes 2 GB.
set -eu
rm -rf "$1"
mkdir -p "$1"
cd "$1"
apt-get download -qq piglit
dpkg-deb --fsys-tarfile piglit_*.deb | tar -x --strip-components=5 --wildcards \
    '*/piglit/bin/cl-*' '*/piglit/lib/libpiglitutil.*' '*/piglit/lib/libpiglitutil_cl.*' \
    '*/piglit/tests/cl.xml.gz' '*/piglit/tests/cl/*' '*/piglit/generated_tests/cl/*'
rm piglit_*.deb
