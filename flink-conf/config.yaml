# Settings for one lane's Flink application. `tocsin up` adds addresses and paths to them.
# The job sets what it cannot work without: thread mode, RocksDB, incremental checkpoints.

# Slots would share one Python interpreter, so scale with TaskManagers.
taskmanager.numberOfTaskSlots: 1

# Python's memory, the users' columns above all, comes on top of these.
jobmanager.memory.process.size: 900m
taskmanager.memory.process.size: 2200m

# Records are whole batches: give them room to queue, and pass them on at once.
taskmanager.memory.segment-size: 1mb
# Enough for a parallelism of 8. Add 24 MB for each further TaskManager, or use smaller segments.
taskmanager.memory.network.min: 256m
execution.buffer-timeout.interval: 10ms

# Social and campaign deliveries become visible when a checkpoint completes.
execution.checkpointing.interval: 1s
execution.checkpointing.min-pause: 200ms
execution.checkpointing.num-retained: 2
execution.checkpointing.externalized-checkpoint-retention: RETAIN_ON_CANCELLATION
# Restoring from a savepoint takes it over, so that old state is deleted once superseded.
execution.state-recovery.claim-mode: CLAIM

# Every checkpoint flushes a small file. This merges those with far less rewriting.
state.backend.rocksdb.compaction.style: UNIVERSAL
state.backend.rocksdb.compression.per.level: LZ4_COMPRESSION
state.backend.rocksdb.log.level: ERROR_LEVEL

# Notice a dead TaskManager in seconds, and never give up on a lane.
heartbeat.interval: 2s
restart-strategy.type: exponential-delay
restart-strategy.exponential-delay.max-backoff: 30s

# Flink's REST API has no login, so it must not accept code.
web.submit.enable: false
