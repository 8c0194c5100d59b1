jit_sources += files(
  'cgroups.cpp',
  'clock.cpp',
  'guard.cpp',
  'probe.cpp',
  'text.cpp',
  'thread.cpp',
)
