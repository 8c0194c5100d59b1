jit_sources += files(
  'calls.cpp',
  'departure.cpp',
  'files.cpp',
  'station.cpp',
  'tracing.cpp',
)
