jit_sources += files(
  'adapter.cpp',
  'caller.cpp',
  'caller_work.cpp',
  'desk.cpp',
  'farm.cpp',
  'local.cpp',
  'replica.cpp',
)
