jit_sources += files(
  'fuse.cpp',
  'fuse_element.cpp',
  'fuse_events.cpp',
  'fuse_flush.cpp',
  'fuse_sets.cpp',
  'input_reader.cpp',
  'late_pad_watch.cpp',
  'merger.cpp',
  'set.cpp',
  'set_backlog.cpp',
  'set_meta.cpp',
)
