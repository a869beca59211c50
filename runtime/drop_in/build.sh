#!/bin/sh
# build.sh FOLDER: links FOLDER/drop-in/libOpenCL.so.1 against FOLDER/libgatecl.so, with $CC.
set -eu
here=$(dirname "$0")
mkdir -p "$1/drop-in"
"${CC:-cc}" -O2 -Wall -Wextra -shared -fPIC "$here/libOpenCL.c" -o "$1/drop-in/libOpenCL.so.1" -L"$1" -lgatecl \
    -Wl,-soname,libOpenCL.so.1 -Wl,--version-script="$here/versions.map" -Wl,-rpath,'$ORIGIN/..'
ln -sf libOpenCL.so.1 "$1/drop-in/libOpenCL.so"
