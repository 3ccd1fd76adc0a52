"""The rules and the state behind them. Only `udfs.flink` knows of Flink."""
