jit_sources += files(
  'convert/consumer_pool.cpp',
  'convert/converter.cpp',
  'convert/decoder.cpp',
  'convert/gl_video.cpp',
  'convert/memory_reader.cpp',
  'convert/packer.cpp',
  'convert/video_caps.cpp',
  'convert/video_conversion.cpp',
  'convert/video_frame.cpp',
  'mixer.cpp',
  'replicas.cpp',
  'stage_bin.cpp',
  'subgraph.cpp',
)
jit_sources += files(yuv_dep.found() ? 'convert/fast_video.cpp' : 'convert/no_fast_video.cpp')
