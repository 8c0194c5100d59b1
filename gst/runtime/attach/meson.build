jit_sources += files(
  'attach.cpp',
  'attach_ports.cpp',
  'detection.cpp',
  'painter.cpp',
  'port.cpp',
)
