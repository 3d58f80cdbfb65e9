#!/bin/sh
# Builds game.exe, which runs as `mono game.exe`. On Debian: apt-get install mono-mcs
set -eu
cd "$(dirname "$0")"
mcs -optimize+ -out:game.exe ./*.cs
