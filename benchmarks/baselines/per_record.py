"""Social events in PyFlink's thread mode, with a record and keyed state for each recipient.

It is written to be quick: keys are found in the JVM, so a record enters Python only once. It is
spared cancellation, scheduling, state expiry and a decisions topic beside its deliveries.
"""

from pyflink.common import Types

from benchmarks.baselines.common import set_up
from benchmarks.baselines.per_record_rules import OUTPUT_TYPE, PerRecipient
from jobs.graph import keyed_by_first_field


def main() -> None:
    env, tables, _ = set_up("social")
    records = tables.sql_query("""
        SELECT CAST(record_key AS STRING), record FROM raw_users
        UNION ALL SELECT CAST(record_key AS STRING), record FROM raw_events
    """)
    rows = tables.to_append_stream(
        records, Types.ROW([Types.STRING(), Types.PRIMITIVE_ARRAY(Types.BYTE())])
    )
    keyed = keyed_by_first_field(rows, Types.STRING())
    tables.create_temporary_view("decided", keyed.process(PerRecipient(), OUTPUT_TYPE))
    statements = tables.create_statement_set()
    statements.add_insert_sql("INSERT INTO outputs SELECT * FROM decided").attach_as_datastream()
    env.execute("per-record")


if __name__ == "__main__":
    main()
