# Real cameras, servers and sinks.
