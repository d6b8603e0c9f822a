# The oldest MySQL and the newest. A variant's words are its packages on conda-forge.
client=mysql
zone_converter=mysql_tzinfo_to_sql
source "$scripts/database.sh"
PATH=$PWD/programs/bin:$PATH

install() {
  install_zones
  has openssl || apt_install openssl
  [[ -f programs/complete ]] && return
  [[ $(uname -m) == x86_64 ]] || fail "conda-forge has $name for x86 only."
  conda_install "$name" "${variant[@]}"
  hash -r
}

# 5.7 makes none by itself, and reads a key only in the older format. With one it offers TLS 1.0 and 1.1, as its packages do.
make_certificate() {
  mysql_ssl_rsa_setup --datadir=new-data
  openssl rsa -traditional -in new-data/server-key.pem -out key.pem
  mv key.pem new-data/server-key.pem
}

serve() {
  if [[ ! -d data ]]; then
    rm -rf new-data
    mysqld --no-defaults --initialize-insecure --datadir="$PWD/new-data" --user="$(id -un)"
    [[ -f new-data/server-cert.pem ]] || make_certificate
    mv new-data data
  fi
  # A server skips a `loose` option that it does not know. conda's 5.7 does not find its own folders.
  exec mysqld "${server_options[@]}" --innodb-buffer-pool-size=128M --performance-schema=OFF --loose-mysqlx=OFF \
    --skip-log-bin --innodb-flush-log-at-trx-commit=2 --innodb-doublewrite=OFF --loose-innodb-log-writer-threads=OFF \
    --plugin-dir="$PWD/programs/lib/plugin" --lc-messages-dir="$PWD/programs/share/mysql" --secure-file-priv="${TMPDIR:-/tmp}"
}
