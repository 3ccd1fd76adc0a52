"""What one would write without Tocsin. Each is started just as `jobs.live` is."""
