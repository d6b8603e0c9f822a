#!/usr/bin/env bash
# Runs Prometheus's promtool. Unless it is on PATH, it is unpacked from Debian's package, which to install would start a server.
set -euo pipefail
source "$(dirname "$0")/services/common.sh"
has promtool && exec promtool "$@"

program=${XDG_CACHE_HOME:-$HOME/.cache}/decant/promtool
[[ -x $program ]] || (
  has apt-get || fail "Put promtool on PATH. It comes with Prometheus (https://prometheus.io/download)."
  work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work"
  # Later releases give it a package of its own.
  download() { apt-get -qq download promtool 2>/dev/null || apt-get -qq download prometheus; }
  # Given no package, apt_install only updates apt's lists.
  download 2>/dev/null || { apt_install >/dev/null && download; }
  dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr/bin/promtool
  mkdir -p "$(dirname "$program")"
  mv usr/bin/promtool "$program.$$" && mv "$program.$$" "$program"
) >&2
exec "$program" "$@"
