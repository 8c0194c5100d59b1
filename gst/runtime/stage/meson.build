jit_sources += files(
  'control.cpp',
  'culprit.cpp',
  'inbox.cpp',
  'latency.cpp',
  'queue_properties.cpp',
  'release.cpp',
  'sink_waits.cpp',
  'stage.cpp',
  'stage_element.cpp',
  'stage_output.cpp',
  'stats.cpp',
  'watchdog.cpp',
)
