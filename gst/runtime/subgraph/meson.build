jit_sources += files(
  'convert/converter.cpp',
  'convert/element_converter.cpp',
  'convert/markup.cpp',
  'convert/packer.cpp',
  'convert/video_caps.cpp',
  'convert/video_conversion.cpp',
  'convert/video_frame.cpp',
  'convert/video_passes.cpp',
  'mixer.cpp',
  'replicas.cpp',
  'stage_bin.cpp',
  'subgraph.cpp',
)
if yuv_dep.found()
  jit_sources += files(
    'convert/fast_video.cpp',
    'convert/plane_scaler.cpp',
    'convert/yuv_matrix.cpp',
  )
else
  jit_sources += files('convert/no_fast_video.cpp')
endif
