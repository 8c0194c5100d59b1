jit_sources += files(
  'camera_throttle.cpp',
  'frame_rates.cpp',
  'gate.cpp',
  'gate_intake.cpp',
  'gate_properties.cpp',
  'memory_share.cpp',
  'owned_source.cpp',
  'recorder_watch.cpp',
  'skipping.cpp',
)
