# The hive service's HiveServer2 with SQL-standard authorization.
port=${port:-18230}
source "$scripts/old-hive/service.sh"

install() {
  within hive install_hive
  ln -sfn ../hive/lib lib
  [[ -d data ]] || create_metastore
  "$scripts/main.sh" start hdfs 9>&-
}

serve() {
  configure
  switch_on auth
  run_hive Hive
}
