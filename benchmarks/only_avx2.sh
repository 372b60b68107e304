#!/usr/bin/env bash
# Runs a command with AVX-512, AMX and AVX-VNNI hidden, which holds Clave and its peers alike to AVX2.
# Some libraries ask cpuid and others read /proc/cpuinfo, so both are changed, for this command alone.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

cc -O2 -shared -fPIC "$(dirname "$0")/only_avx2.c" -o "$scratch/only_avx2.so"
sed -E 's/ (avx512|avx_|amx_)\w*//g' /proc/cpuinfo > "$scratch/cpuinfo"
unshare --map-root-user --mount \
  sh -c 'mount --bind "$0/cpuinfo" /proc/cpuinfo && LD_PRELOAD=$0/only_avx2.so exec "$@"' "$scratch" "$@"
