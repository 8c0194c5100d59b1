jit_sources += files(
  'allocation.cpp',
  'caps_pin.cpp',
  'caps_types.cpp',
  'capture_time.cpp',
  'catalog.cpp',
  'control_events.cpp',
  'map_format.cpp',
  'media.cpp',
  'nal.cpp',
  'results.cpp',
  'untrusted_caps.cpp',
  gst_analytics_dep.found() ? 'analytics.cpp' : 'no_analytics.cpp',
)
