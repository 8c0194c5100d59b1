replicas_sources = files(
  'lane.cpp',
  'replicas.cpp',
)
