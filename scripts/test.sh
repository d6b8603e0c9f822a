#!/usr/bin/env bash
# Installs what is missing and runs the tests, which build and start their own services. Arguments go to vitest.
set -euo pipefail
cd "$(dirname "$0")/.."

# Decant pipes through bzip2, lzop and xz, and the tests read its other files with gzip and zstd. Some go through PgBouncer.
(
  source scripts/services/common.sh
  cd "$(mktemp -d)"
  for program in bzip2 lzop gzip zstd; do has $program || apt_install $program >&2; done
  has pgbouncer || apt_install pgbouncer >&2
  has xz || apt_install xz-utils >&2
)
# It checks the alert rules.
scripts/promtool.sh --version >/dev/null

# npm writes its hidden lock file last.
if [[ package-lock.json -nt node_modules/.package-lock.json || ! -d node_modules/typescript ]]; then
  npm ci --include=dev --no-audit --no-fund >&2
fi

[[ $(uname -m) == x86_64 ]] || echo 'MySQL installs on x86 only, so the tests run on MariaDB alone.' >&2
export DECANT_TEST_MATRIX=${DECANT_TEST_MATRIX:-short}
exec node_modules/.bin/vitest run "$@"
