jit_sources += files(
  'attach.cpp',
  'detection.cpp',
  'painter.cpp',
  'port.cpp',
)
