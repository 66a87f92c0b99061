"""Reads exports with the real reader of each format."""

import importlib
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from harness import run, tool


def module(name):
    packages = str(tool("readers").parent)
    if packages not in sys.path:
        sys.path.append(packages)
    return importlib.import_module(name)


def perfetto(trace, *queries):
    """The rows of each query. The trace processor forgives much, so its complaints are errors."""
    complaints = "select name, value from stats where value > 0 and severity != 'info'"
    unclosed = "select name from slice where dur < 0"
    surplus = "select value from stats where value > 0 and name = 'misplaced_end_event'"
    platform = module("perfetto.trace_processor.platform").PlatformDelegate()
    protos = module("perfetto.trace_processor.protos").ProtoFactory(platform)
    rpc = protos.TraceProcessorRpc
    sql = [complaints, unclosed, surplus, *queries]
    requests = [
        rpc(request=rpc.TPM_APPEND_TRACE_DATA, append_trace_data=trace.read_bytes()),
        rpc(request=rpc.TPM_FINALIZE_TRACE_DATA),
        *(rpc(request=rpc.TPM_QUERY_STREAMING, query_args={"sql_query": it}) for it in sql),
    ]
    (engine,) = tool("readers").glob("web_dist/v*")
    output = subprocess.run(
        [tool("node"), Path(__file__).with_name("perfetto_engine.js"), engine],
        input=protos.TraceProcessorRpcStream(msg=requests).SerializeToString(),
        stdout=subprocess.PIPE,
        timeout=300,
        check=True,
    ).stdout
    appended, _, *responses = protos.TraceProcessorRpcStream.FromString(output).msg
    assert not appended.append_result.error
    iterate = module("perfetto.common.query_result_iterator").QueryResultIterator
    tables, result = [], protos.QueryResult()
    for response in responses:
        result.MergeFrom(response.query_result)
        assert not result.error, result.error
        if result.batch[-1].is_last_batch:
            names = list(result.column_names)
            rows = iterate(names, result.batch)
            tables.append([tuple(getattr(row, name) for name in names) for row in rows])
            result = protos.QueryResult()
    assert tables[:3] == [[], [], []], tables[:3]
    return tables[3:]


def otf2(folder):
    """The definitions, and for each kind of event a list of (location, event), in order of time."""
    checked = run(tool("otf2"), "-Werror", "-A", folder / "traces.otf2", preload=[])
    assert checked.stderr == ""
    assert "INVALID" not in checked.stdout
    events = defaultdict(list)
    with module("otf2").reader.open(str(folder / "traces.otf2")) as trace:
        for location, event in trace.events:
            events[type(event).__name__].append((location, event))
        return trace.definitions, events


def duckdb(folder, query):
    """Each table of a Parquet export is a view."""
    database = module("duckdb").connect()
    for table in ["calls", "messages", "counters", "totals", "ranks"]:
        database.sql(f"create view {table} as from '{folder}/{table}/**/*.parquet'")
    return database.sql(query).fetchall()
