"""Writes the samples that no npm package can: python write.py

Needs pyarrow, polars, fastavro and pyspark, with Java 17. The samples whose names start with "sqoop" are the output of
Sqoop 1.4.7's import, with --as-parquetfile and --as-avrodatafile in a JVM whose zone is Asia/Shanghai, of this table:

    CREATE TABLE sale (day date, at datetime(3), clock time);
    INSERT INTO sale VALUES ('2024-03-09', '2024-03-09 10:00:00.5', '07:08:09');
"""
import decimal
import glob
import os
import shutil
import tempfile
import uuid

import fastavro
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

os.chdir(os.path.dirname(os.path.abspath(__file__)))
NANOS = 1709978400_123456789  # 2024-03-09 10:00:00.123456789

table = pa.table({
    'half': pa.array([0.1, -65504, None], pa.float16()),
    'id': pa.array([uuid.UUID(int=255).bytes, None, None], pa.binary(16)).cast(pa.uuid()),
    'seconds': pa.array([90, -3600, None], pa.duration('s')),
    'millis': pa.array([90, None, None], pa.duration('ms')),
    'nanos': pa.array([90_000_000_000, None, None], pa.duration('ns')),
    'empty': pa.array([None] * 3, pa.string()),
    'lists': [[[1, None], [], None], None, [[2] * 5]],
})
pq.write_table(table, 'arrow.parquet', data_page_version='2.0', use_dictionary=False, write_statistics=False)
pl.from_arrow(table.select(['millis', 'nanos', 'lists'])).write_parquet('polars.parquet', statistics=False)
pq.write_table(
    pa.table({
        'clock': pa.array([-1_500_000_000, NANOS], pa.timestamp('ns')),
        'instant': pa.array([-1_500_000_000, NANOS], pa.timestamp('ns', 'Asia/Tokyo')),
    }),
    'arrow-int96.parquet',
    use_deprecated_int96_timestamps=True,
)

with open('fastavro.avro', 'wb') as file:
    price = {'type': 'bytes', 'logicalType': 'decimal', 'precision': 30, 'scale': 2}
    fields = [{'name': 'n', 'type': ['null', 'int', 'long', 'double', price]}]
    values = [1, 2**63 - 1, 0.5, decimal.Decimal('12345678901234567890.12'), None]
    fastavro.writer(file, {'type': 'record', 'name': 'r', 'fields': fields}, [{'n': n} for n in values], codec='xz')

spark = SparkSession.builder.master('local[1]').config('spark.ui.enabled', 'false').getOrCreate()
spark.conf.set('spark.sql.session.timeZone', 'UTC')
OLD = """SELECT date'1000-01-01' day, timestamp'1000-01-01 01:02:03' old, timestamp_ntz'1000-01-01 01:02:03' clock,
    timestamp'2024-03-09 10:00:00.5' at, array(named_struct('a', 1, 'b', map('k', array(2, NULL)))) nested"""


def by_spark(name, sql, settings, codec='none'):
    for key, value in settings.items():
        spark.conf.set(f'spark.sql.parquet.{key}', value)
    with tempfile.TemporaryDirectory() as folder:
        spark.sql(sql).write.parquet(folder, mode='overwrite', compression=codec)
        shutil.copy(glob.glob(f'{folder}/part-*')[0], f'{name}.parquet')


by_spark('spark-julian-dates', OLD, {'datetimeRebaseModeInWrite': 'LEGACY', 'int96RebaseModeInWrite': 'CORRECTED'})
by_spark(
    'spark-julian-int96',
    OLD,
    {'datetimeRebaseModeInWrite': 'CORRECTED', 'int96RebaseModeInWrite': 'LEGACY', 'writeLegacyFormat': 'true'},
)
# Hadoop's LZ4 cuts a page above 256 KiB into pieces.
by_spark('spark-lz4', "SELECT repeat('ab', 200000) long", {}, 'lz4')
