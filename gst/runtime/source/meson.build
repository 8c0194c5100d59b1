jit_sources += files(
  'gate.cpp',
  'gate_properties.cpp',
  'memory_share.cpp',
  'owned_source.cpp',
  'rate_steering.cpp',
  'source_control.cpp',
)
