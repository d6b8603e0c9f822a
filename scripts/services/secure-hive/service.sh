# The s3-hive service's HiveServer2 behind Kerberos, with its tables on secure-hdfs or s3.
# It runs no job that has a reducer, which under Kerberos needs Hadoop's native library.
# The next nine ports are the other ways in, and a ZooKeeper. SecureHive.java lists them.
source "$scripts/s3-hive/service.sh"
port=${SECURE_HIVE_PORT:-18110}

install() {
  install_with_s3
  "$scripts/main.sh" start secure-hdfs s3 9>&-
}

settings() {
  cat <<END
hive.server2.authentication=KERBEROS
hive.server2.authentication.kerberos.principal=hive/localhost@DECANT.TEST
hive.server2.authentication.kerberos.keytab=$state/kdc/services.keytab
hive.server2.authentication.spnego.principal=HTTP/localhost@DECANT.TEST
hive.server2.authentication.spnego.keytab=$state/kdc/services.keytab
hive.server2.custom.authentication.class=SecureHive\$Password
hive.server2.keystore.path=$state/secure-hdfs/keys.p12
hive.server2.keystore.password=throw-away
hive.server2.thrift.bind.host=localhost
hive.server2.support.dynamic.service.discovery=true
hive.zookeeper.quorum=localhost:$((port + 8))
hive.zookeeper.kerberos.enabled=false
hadoop.tmp.dir=$PWD/tmp
fs.permissions.umask-mode=000
yarn.resourcemanager.principal=hdfs/localhost@DECANT.TEST
END
}

serve() {
  configure_with_s3 "$(settings)"
  cp "$state"/secure-hdfs/conf/{core,hdfs}-site.xml conf/
  rm -rf zookeeper
  sources+=("$here/SecureHive.java")
  run_hive -Djava.security.krb5.conf="$state/kdc/krb5.conf" SecureHive "$port"
}

is_ready() { : <"/dev/tcp/127.0.0.1/$((port + 7))"; }

addresses() { print_export HIVE_URL "jdbc:hive2://localhost:$port/default;principal=hive/_HOST@DECANT.TEST"; }
