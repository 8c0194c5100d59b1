jit_sources += files(
  'cgroups.cpp',
  'clock.cpp',
  'guard.cpp',
  'probe.cpp',
  'thread.cpp',
)
