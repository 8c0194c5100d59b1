fuse_sources = files(
  'fuse.cpp',
  'fuse_element.cpp',
  'fuse_flush.cpp',
  'fuse_input.cpp',
  'merger.cpp',
  'mixer.cpp',
  'set.cpp',
  'set_meta.cpp',
)
