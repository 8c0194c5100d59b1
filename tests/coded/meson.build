# Coded video in the broker: decoding, history and the recorder example.
