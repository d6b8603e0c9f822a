#!/usr/bin/env bash
# Installs a peer into the current folder, unless it is there already: install.sh NAME
set -euo pipefail
name=$1
peers=$(cd "$(dirname "$0")" && pwd)
here=$peers/$name
source "$peers/../../services/common.sh"

# Several test files may ask at once.
exec 9>lock && flock 9

case $name in
  sqoop)
    # Sqoop compiles a class for each table with Java 8, and --direct misreads the output of MariaDB's mysqldump.
    [[ -f programs/complete ]] || conda_install 'a JDK 8' openjdk=8.0.472 mysql-client=8.4.2
    install_java
    install_jars
    ;;
  # Iceberg has a runtime only for an older Spark. The tests use that one too.
  spark | spark-iceberg)
    install_java
    install_jars
    install_packages
    ;;
  # DuckDB has a scanner for PostgreSQL only in an older release, so those peers have an environment of their own.
  python | postgres) install_packages ;;
  debezium)
    install_java
    install_jars
    javac -proc:none -cp 'lib/*' -d . "$here/ReadChanges.java"
    ;;
  mydumper)
    if [[ ! -x usr/bin/mydumper ]]; then
      apt_install libglib2.0-0 libmariadb3 libpcre3
      apt-get -qq -o APT::Sandbox::User="$(id -un)" download 'mydumper=0.10.1-*'
      dpkg --extract mydumper_*.deb .
    fi
    ;;
esac
