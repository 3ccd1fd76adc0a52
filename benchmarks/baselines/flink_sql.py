"""An audience send in Flink SQL, all in the JVM: join, filter and dedupe.

It is spared quiet hours, caps, updates to users, and any record of whom it leaves out. Members
are joined to users as they load, so a send only has to scan those who want it.
"""

from benchmarks.baselines.common import set_up
from schemas import topics

_TABLES = {
    topics.USERS: """id STRING, email STRING, unsubscribed BOOLEAN, withdrawn ARRAY<STRING>,
        marketing ARRAY<STRING>, preferences MAP<STRING, MAP<STRING, BOOLEAN>>""",
    topics.AUDIENCES: "audience STRING, `user` STRING",
    topics.events("campaign"): "id STRING, type STRING, audience STRING, data STRING",
}
_SEND = f"""
    INSERT INTO outputs
    WITH willing AS (
        SELECT m.audience, u.id AS recipient
        FROM audiences m JOIN users u ON m.`user` = u.id
        WHERE u.email IS NOT NULL
            AND u.unsubscribed IS NOT TRUE
            AND ARRAY_CONTAINS(u.withdrawn, 'email') IS NOT TRUE
            AND ARRAY_CONTAINS(u.marketing, 'email')
            AND COALESCE(u.preferences['sale']['email'], u.preferences['*']['email'], TRUE)
    ), sends AS (
        SELECT e.id, e.type, e.data, w.recipient, PROCTIME() AS seen
        FROM events e JOIN willing w ON e.audience = w.audience
    ), ranked AS (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY type, id, recipient ORDER BY seen) AS nth
        FROM sends
    )
    SELECT '{topics.deliveries("email", "campaign")}',
        CAST('{{"id":"' || id || '","users":["' || recipient || '"],"data":' || data || '}}'
            AS BYTES)
    FROM ranked WHERE nth = 1
"""


def main() -> None:
    _, tables, brokers = set_up("campaign")
    for topic, columns in _TABLES.items():
        tables.execute_sql(f"""
            CREATE TABLE {topic.partition(".")[0]} ({columns}) WITH (
                'connector' = 'kafka', 'topic' = '{topic}', 'format' = 'json',
                'scan.startup.mode' = 'earliest-offset',
                'properties.bootstrap.servers' = '{brokers}',
                'properties.group.id' = '{topics.job_group("campaign")}',
                'properties.isolation.level' = 'read_committed',
                'properties.max.poll.records' = '10000'
            )
        """)
    tables.execute_sql(_SEND)


if __name__ == "__main__":
    main()
