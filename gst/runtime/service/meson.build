jit_sources += files(
  'desk.cpp',
  'farm.cpp',
  'local.cpp',
)
