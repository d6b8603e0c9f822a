# The hive service's HiveServer2, able to keep tables on the s3 service too.
source "$scripts/hive/service.sh"
port=${S3_HIVE_PORT:-18300}

install() {
  install_with_s3
  "$scripts/main.sh" start hdfs s3 9>&-
}

install_with_s3() {
  within hive install_hive
  mkdir -p "$state/s3-hive/more"
  (cd "$state/s3-hive/more" && here=$scripts/s3-hive &&
    in_turn s3-jars install_jars -DincludeGroupIds=com.amazonaws,org.apache.hadoop,org.pac4j)
  rm -rf lib
  mkdir lib
  ln -s "$state"/hive/lib/* "$state"/s3-hive/more/lib/*.jar lib/
  [[ -d data ]] || create_metastore
}

# Takes more settings, as name=value.
configure_with_s3() {
  configure
  eval "$("$scripts/main.sh" env s3)"
  printf '%s\n' "$@" "fs.s3a.endpoint=$AWS_ENDPOINT_URL_S3" fs.s3a.path.style.access=true \
    fs.s3a.aws.credentials.provider=com.amazonaws.auth.EnvironmentVariableCredentialsProvider |
    hadoop_xml >conf/hiveserver2-site.xml
}

serve() {
  configure_with_s3
  run_hive Hive
}
