#!/usr/bin/env bash
# Sets everything up and runs the benchmark. Arguments go to scripts/bench/main.ts.
set -euo pipefail
cd "$(dirname "$0")/.."

# GNU time reports a command's CPU seconds and peak memory.
[[ -x /usr/bin/time ]] || (source scripts/services/common.sh && cd "$(mktemp -d)" && apt_install time >&2)
exec scripts/set-up.sh mariadb temporal -- node dist/scripts/bench/main.js "$@"
