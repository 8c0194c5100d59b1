jit_sources += files(
  'pool.cpp',
  'pool_choice.cpp',
  'pooled_executor.cpp',
  'processors.cpp',
  'turns.cpp',
)
