# Every element under random abuse.
