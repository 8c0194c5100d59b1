jit_sources += files(
  'app_feeder.cpp',
  'app_worker.cpp',
  'gstjitevent.cpp',
  'gstjitmeta.cpp',
  'gstjittransform.cpp',
  'gstjittypemap.cpp',
  'objects.cpp',
)
