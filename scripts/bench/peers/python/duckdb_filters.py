"""Times filters on a folder of Parquet. The arguments are the folder and the conditions."""

import json
import sys
from statistics import median
from time import perf_counter

import duckdb

REPEATS = 9

folder, *conditions = sys.argv[1:]
database = duckdb.connect(config={"autoinstall_known_extensions": False})


def time(condition: str) -> dict:
    query = f"SELECT count(*), sum(quantity) FROM '{folder}/*.parquet' WHERE {condition}"
    times = []
    for _ in range(REPEATS):
        start = perf_counter()
        [(count, total)] = database.execute(query).fetchall()
        times.append(1000 * (perf_counter() - start))
    return {"ms": median(times), "answer": f"{count} {total}"}


print(json.dumps([time(condition) for condition in conditions]))
