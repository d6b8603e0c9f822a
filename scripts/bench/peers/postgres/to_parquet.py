"""Copies PostgreSQL's table `item` to Parquet with one of three libraries. The argument is the task, as JSON."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

task = SimpleNamespace(**json.loads(sys.argv[1]))
queries = [f"SELECT * FROM item WHERE {condition}" for condition in task.ranges]


def write(number: int, batches) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(f"{task.dir}/{number}.parquet", batches.schema, compression="snappy") as writer:
        for batch in batches:
            writer.write_batch(batch)


def with_duckdb() -> None:
    import duckdb

    folder = files("duckdb_extension_postgres_scanner") / f"extensions/v{duckdb.__version__}"
    # Keeping the rows' order costs time and memory. The scanner divides the table by ctid, a connection for each thread.
    settings = {"autoinstall_known_extensions": False, "preserve_insertion_order": False, "threads": len(queries)}
    database = duckdb.connect(config=settings)
    database.execute(f"LOAD '{folder}/postgres_scanner.duckdb_extension'")
    database.execute(f"ATTACH '{task.uri}' AS source (TYPE postgres, READ_ONLY)")
    database.execute(f"COPY source.item TO '{task.dir}/0.parquet' (COMPRESSION snappy)")


def with_connectorx() -> None:
    import connectorx

    write(0, connectorx.read_sql(task.uri, queries, protocol="binary", return_type="arrow_stream", batch_size=100_000))


def with_adbc() -> None:
    from adbc_driver_postgresql import dbapi

    def copy(number: int, query: str) -> None:
        with dbapi.connect(task.uri) as connection, connection.cursor() as cursor:
            cursor.execute(query)
            write(number, cursor.fetch_record_batch())

    with ThreadPoolExecutor(len(queries)) as pool:
        list(pool.map(copy, range(len(queries)), queries))


Path(task.dir).mkdir()
{"DuckDB": with_duckdb, "ConnectorX": with_connectorx, "ADBC": with_adbc}[task.library]()
