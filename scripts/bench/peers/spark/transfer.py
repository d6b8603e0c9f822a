"""Moves a table with Spark's JDBC source. The argument is the task, as JSON."""

import json
import sys
from types import SimpleNamespace

from pyspark.sql import SparkSession

# Connector/J streams rows at this fetch size, and otherwise holds a whole result in memory.
STREAM = -(2**31)

task = SimpleNamespace(**json.loads(sys.argv[1]))
spark = SparkSession.builder.getOrCreate()
jdbc = {
    "url": task.url,
    "driver": "com.mysql.cj.jdbc.Driver",
    "user": "root",
    "dbtable": task.table,
    "numPartitions": task.connections,
}
table = spark.read.format("jdbc").options(**jdbc)

if task.job == "export":
    rows = spark.read.csv(task.dir, table.load().schema, sep="\t", quote="", nullValue="\\N")
    rows.write.format("jdbc").options(**jdbc, batchsize=10_000).mode("append").save()
else:
    rows = table.options(partitionColumn="id", lowerBound=1, upperBound=task.rows + 1, fetchsize=STREAM).load()
    if task.job == "parquet":
        rows.write.parquet(task.dir, compression="snappy")
    elif task.job == "iceberg":
        # Iceberg's default is zstd, which is slower.
        created = rows.writeTo(task.into).tableProperty("write.parquet.compression-codec", "snappy")
        created.tableProperty("location", task.dir).create()
    else:
        rows.write.csv(task.dir, nullValue="null", ignoreLeadingWhiteSpace=False, ignoreTrailingWhiteSpace=False)
