jit_sources += files(
  'pool.cpp',
  'pool_choice.cpp',
  'pooled_executor.cpp',
  'processors.cpp',
  'running_stage.cpp',
  'turns.cpp',
)
