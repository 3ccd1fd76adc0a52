"""Turns raw records into messages for shards and routers, and sets aside those it cannot use."""
