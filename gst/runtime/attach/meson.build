jit_sources += files(
  'attach.cpp',
  'attach_ports.cpp',
  'detection.cpp',
  'painter.cpp',
  'picture_path.cpp',
  'port.cpp',
)
