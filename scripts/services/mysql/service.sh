port=${MYSQL_PORT:-23307}
client=mysql
zone_converter=mysql_tzinfo_to_sql
source "$scripts/database.sh"

# MariaDB installs a mysqld too, so the name alone proves nothing.
is_on_path() { [[ $(mysqld --no-defaults --version 2>&1) == *'Ver 8.4.'* ]]; }
is_on_path || PATH=$PWD/programs/bin:$PATH

install() {
  install_zones
  [[ -f programs/complete ]] || is_on_path && return
  [[ $(uname -m) == x86_64 ]] || fail "conda-forge has MySQL 8.4 for x86 only. Put its mysqld and mysql on PATH."
  conda_install 'MySQL 8.4' mysql-server=8.4 mysql-client=8.4
  hash -r
}

serve() {
  if [[ ! -d data ]]; then
    rm -rf new-data
    mysqld --no-defaults --initialize-insecure --datadir="$PWD/new-data" --user="$(id -un)"
    mv new-data data
  fi
  # Only tests use this server, and none of them cuts its power.
  exec mysqld "${server_options[@]}" --mysqlx=OFF --skip-log-bin --innodb-redo-log-capacity=512M \
    --innodb-flush-log-at-trx-commit=2 --innodb-doublewrite=OFF --innodb-log-writer-threads=OFF \
    --secure-file-priv="${TMPDIR:-/tmp}"
}
