jit_sources += files(
  'own_thread.cpp',
  'pool.cpp',
  'pool_choice.cpp',
  'pooled_executor.cpp',
  'processors.cpp',
  'thread_usage.cpp',
  'turns.cpp',
)
