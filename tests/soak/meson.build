# A long run under load, which must leave no trace.
