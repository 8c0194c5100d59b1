jit_sources += files(
  'description.cpp',
  'message_sender.cpp',
  'query_scope.cpp',
  'secrets.cpp',
  'stock_elements.cpp',
  'topology.cpp',
)
